//go:build compat

package parity

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxMembers = 4

// groupWalk takes one group through joins, departures and commits, by its members and by impostors.
type groupWalk struct {
	dice
	group    string
	topics   []topic
	members  []seat // the leader first
	admitted int
	assigned bool // the leader has synced in this generation
	left     bool // somebody has since the last rebalance
}

// seat is a member with the connection on which it waits.
type seat struct {
	member
	via *scenario
}

func TestRandomGroupSequences(t *testing.T) {
	runSequences(t, func(d dice) []step {
		subscribed := d.topic("group", 2)
		w := &groupWalk{dice: d, group: subscribed.name, topics: []topic{subscribed, d.topic("other", 2), d.missing()}}
		return []step{
			{3, w.admit},
			{3, w.rejoin},
			{4, w.depart},
			{6, w.sync},
			{5, func() { w.sendAtAny(0, heartbeat(w.sender())) }},
			{10, func() { w.sendAtAny(0, commit(w.sender(), pick(d, w.topics...), d.Int64N(100), d.Int32N(3))) }},
			{4, func() { w.sendAtAny(0, offsets(w.group, pick(d, w.topics...), 0, 1, 2)) }},
			{2, func() { w.sendAtAny(2, allOffsets(w.group)) }},
			{3, func() { w.sendAtAny(0, deleteOffsets(w.group, pick(d, w.topics...), d.Int32N(3))) }},
			{2, func() { w.sendAtAny(0, &kmsg.DeleteGroupsRequest{Groups: []string{w.group}}) }},
			{4, func() { w.sendAtAny(0, describeGroups(w.group)) }},
			{1, func() { w.listing().send(&kmsg.ListGroupsRequest{}) }},
		}
	})
}

// sender is a member, a client outside the group, or an impostor.
func (w *groupWalk) sender() member {
	m := member{group: w.group, generation: -1}
	if len(w.members) > 0 && w.IntN(5) > 0 {
		m = pick(w.dice, w.members...).member
	}
	if w.IntN(4) == 0 {
		return pick(w.dice, impostors(m)[2:]...) // the first two name other groups
	}
	return m
}

func (w *groupWalk) admit() {
	if len(w.members) == maxMembers {
		return
	}
	w.admitted++
	name := fmt.Sprint("client", w.admitted)
	newcomer := seat{member{group: w.group, instance: pick(w.dice, nil, nil, &name)}, w.as(name)}
	newcomer.member = newcomer.via.introduce(newcomer.member)
	joined := newcomer.via.start(join(newcomer.member, "range"))
	if len(w.members) > 0 {
		await(w.scenario, describeGroups(w.group), func(r *kmsg.DescribeGroupsResponse) bool { return len(r.Groups[0].Members) > len(w.members) })
		w.sendAtAny(0, heartbeat(w.sender()))
		w.sendAtAny(0, commit(w.sender(), w.topics[0], w.Int64N(100), 0))
	}
	w.rebalance()
	newcomer.member = newcomer.after(joined())
	w.members = append(w.members, newcomer)
}

func (w *groupWalk) rejoin() {
	if w.left {
		w.rebalance()
	}
}

// rebalance has every member join the rebalance that has begun.
func (w *groupWalk) rebalance() {
	var joins []func() kmsg.Response
	for _, m := range w.members {
		joins = append(joins, m.via.start(join(m.member, "range")))
	}
	for i, joined := range joins {
		w.members[i].member = w.members[i].after(joined())
	}
	w.assigned, w.left = false, false
}

func (w *groupWalk) depart() {
	if len(w.members) == 0 {
		w.sendAtAny(0, leave(member{group: w.group, id: "stranger"}))
		return
	}
	i := w.IntN(len(w.members))
	if len(w.members) > 2 { // among several heirs, Kafka picks the leader by the hashes of random ids
		i = max(i, 1)
	}
	w.sendAtAny(0, leave(w.members[i].member))
	w.members, w.left = slices.Delete(w.members, i, i+1), true
}

// sync is the leader's, or anybody's once that will not wait for the leader.
func (w *groupWalk) sync() {
	if w.assigned || w.left || len(w.members) == 0 {
		w.sendAtAny(0, syncGroup(w.sender()))
		return
	}
	var assignees []member
	for _, m := range w.members[w.IntN(2):] {
		assignees = append(assignees, m.member)
	}
	w.sendAtAny(0, syncGroup(w.members[0].member, assignees...))
	w.assigned = true
}
