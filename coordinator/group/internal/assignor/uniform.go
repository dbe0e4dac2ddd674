package assignor

import (
	"bytes"
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/uuid"
)

// Uniform evens out the number of partitions, until no member has one that a subscriber with two fewer could take.
// Members keep what they had as far as that allows: with equal subscriptions, no balanced result moves fewer.
func Uniform(members []Member) []record.Target {
	seats, teams := seat(members)
	placeFree(teams, keepPrevious(members, seats))
	for moved := true; moved; {
		moved = level(seats, teams)
	}
	targets := make([]record.Target, len(members))
	for i, s := range seats {
		slices.SortFunc(s.held, record.Partition.Compare)
		targets[i] = s.held
	}
	return targets
}

// holder is a member while it is being assigned to.
type holder struct {
	rank  int // settles ties
	team  *team
	held  []record.Partition
	place [2]int // in its team's queue, and in that of the donors; -1 if it is not there
}

// team is the members that share a subscription.
type team struct {
	sizes map[uuid.UUID]int32
	queue // the one with the fewest partitions first
}

func seat(members []Member) (seats []*holder, teams []*team) {
	bySubscription := map[*Subscription]*team{}
	for i, m := range members {
		t := bySubscription[m.Subscription]
		if t == nil {
			t = &team{sizes: map[uuid.UUID]int32{}}
			for _, topic := range m.Subscription.Topics {
				t.sizes[topic.ID] = topic.Partitions
			}
			bySubscription[m.Subscription], teams = t, append(teams, t)
		}
		seats = append(seats, &holder{rank: i, team: t, place: [2]int{-1, -1}})
	}
	return seats, teams
}

func keepPrevious(members []Member, seats []*holder) (taken map[record.Partition]bool) {
	taken = map[record.Partition]bool{}
	for i, s := range seats {
		for _, p := range members[i].Previous {
			if p.Index >= 0 && p.Index < s.team.sizes[p.Topic] && !taken[p] {
				s.held, taken[p] = append(s.held, p), true
			}
		}
		heap.Push(&s.team.queue, s)
	}
	return taken
}

// placeFree begins with the topics that leave the least choice.
func placeFree(teams []*team, taken map[record.Partition]bool) {
	takers := map[uuid.UUID][]*team{}
	for _, t := range teams {
		for topic := range t.sizes {
			takers[topic] = append(takers[topic], t)
		}
	}
	for _, topic := range slices.SortedFunc(maps.Keys(takers), func(a, b uuid.UUID) int {
		return cmp.Or(cmp.Compare(len(takers[a]), len(takers[b])), bytes.Compare(a[:], b[:]))
	}) {
		for index := range takers[topic][0].sizes[topic] {
			if p := (record.Partition{Topic: topic, Index: index}); !taken[p] {
				t := slices.MinFunc(takers[topic], func(a, b *team) int { return compareLoad(a.holders[0], b.holders[0]) })
				t.holders[0].held = append(t.holders[0].held, p)
				heap.Fix(&t.queue, 0)
			}
		}
	}
}

// level lets the fullest member give a partition away, again and again, and reports whether any moved. Each move
// lowers the sum of the squares of the loads, so this ends.
func level(seats []*holder, teams []*team) (moved bool) {
	donors := &queue{side: donorSide}
	for _, s := range seats {
		heap.Push(donors, s)
	}
	for donors.Len() > 0 {
		from := donors.holders[0]
		to, at := bestMove(from, teams)
		if to == nil {
			heap.Pop(donors)
			continue
		}
		to.held = append(to.held, from.held[at])
		to.reorder(donors)
		from.held = slices.Delete(from.held, at, at+1)
		from.reorder(donors)
		moved = true
	}
	return moved
}

// bestMove returns the emptiest member that should take a partition, and where the donor holds it. It looks at the
// donor's latest first, since those may not have been its own before.
func bestMove(from *holder, teams []*team) (to *holder, at int) {
	if len(from.held) < 2 {
		return nil, 0
	}
	for _, t := range teams {
		candidate := t.holders[0]
		if len(candidate.held)+2 > len(from.held) || to != nil && compareLoad(to, candidate) < 0 {
			continue
		}
		for i, p := range slices.Backward(from.held) {
			if t.sizes[p.Topic] > 0 {
				to, at = candidate, i
				break
			}
		}
	}
	return to, at
}

func (h *holder) reorder(donors *queue) {
	heap.Fix(&h.team.queue, h.place[teamSide])
	if at := h.place[donorSide]; at >= 0 {
		heap.Fix(donors, at)
	}
}

func compareLoad(a, b *holder) int {
	return cmp.Or(cmp.Compare(len(a.held), len(b.held)), cmp.Compare(a.rank, b.rank))
}

const (
	teamSide  = 0 // emptiest first
	donorSide = 1 // fullest first
)

// queue implements heap.Interface.
type queue struct {
	side    int
	holders []*holder
}

func (q *queue) Len() int { return len(q.holders) }

func (q *queue) Less(i, j int) bool {
	return compareLoad(q.holders[i], q.holders[j]) < 0 == (q.side == teamSide)
}

func (q *queue) Swap(i, j int) {
	q.holders[i], q.holders[j] = q.holders[j], q.holders[i]
	q.holders[i].place[q.side], q.holders[j].place[q.side] = i, j
}

func (q *queue) Push(h any) {
	h.(*holder).place[q.side] = len(q.holders)
	q.holders = append(q.holders, h.(*holder))
}

func (q *queue) Pop() any {
	last := q.holders[len(q.holders)-1]
	q.holders, last.place[q.side] = q.holders[:len(q.holders)-1], -1
	return last
}
