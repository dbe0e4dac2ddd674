package assignor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/uuid"
)

func topics(sizes ...int32) (all []Topic) {
	for i, size := range sizes {
		all = append(all, Topic{ID: uuid.UUID{byte(i >> 8), byte(i)}, Partitions: size})
	}
	return all
}

func (m Member) reads(p record.Partition) bool {
	return slices.ContainsFunc(m.Subscription.Topics, func(t Topic) bool { return t.ID == p.Topic && p.Index < t.Partitions })
}

// assign checks that each partition goes to one subscriber, and makes the result the members' previous targets.
func assign(t *testing.T, assignor Func, members []Member) (kept int) {
	t.Helper()
	owned := map[record.Partition]bool{}
	for i, target := range assignor(members) {
		for _, p := range target {
			if owned[p] || !members[i].reads(p) || !slices.IsSortedFunc(target, record.Partition.Compare) {
				t.Fatalf("%s got %v", members[i].ID, target)
			}
			if owned[p] = true; slices.Contains(members[i].Previous, p) {
				kept++
			}
		}
		members[i].Previous = target
	}
	for _, m := range members {
		for _, topic := range m.Subscription.Topics {
			for index := range topic.Partitions {
				if !owned[record.Partition{Topic: topic.ID, Index: index}] {
					t.Fatalf("nobody got partition %d of %v", index, topic)
				}
			}
		}
	}
	return kept
}

// mostKept is how many partitions a balanced assignment can leave in place, if all members subscribe alike.
func mostKept(members []Member, total int) (kept int) {
	share, spare := total/len(members), total%len(members)
	for _, m := range members {
		if kept += min(len(m.Previous), share); len(m.Previous) > share && spare > 0 {
			kept, spare = kept+1, spare-1
		}
	}
	return kept
}

func TestUniformIsBalancedAndMovesLittle(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		all, alike := &Subscription{topics(1+random.Int32N(20), 1+random.Int32N(5), 7)}, seed%2 == 0
		var members []Member
		for round := range 10 {
			members = slices.DeleteFunc(members, func(Member) bool { return random.IntN(4) == 0 })
			for i := range 1 + random.IntN(3) {
				m := Member{ID: fmt.Sprint(round, "-", i), Subscription: all}
				if !alike {
					m.Subscription = &Subscription{slices.DeleteFunc(slices.Clone(all.Topics), func(Topic) bool { return random.IntN(2) == 0 })}
				}
				members = append(members, m)
			}
			want := mostKept(members, int(all.Topics[0].Partitions+all.Topics[1].Partitions+7))
			if kept := assign(t, Uniform, members); alike && kept != want {
				t.Fatalf("seed %d: %d partitions stayed, and %d could have", seed, kept, want)
			}
			total := 0
			for _, full := range members {
				total += len(full.Previous)
				for _, m := range members {
					if len(full.Previous) > len(m.Previous)+1 && slices.ContainsFunc(full.Previous, m.reads) {
						t.Fatalf("seed %d: %s has %v, and %s only %v", seed, full.ID, full.Previous, m.ID, m.Previous)
					}
				}
			}
			if kept := assign(t, Uniform, members); kept != total {
				t.Fatalf("seed %d: %d partitions moved though nothing had changed", seed, total-kept)
			}
		}
	}
}

func TestRangeCoPartitionsAndOrdersStaticMembersByInstance(t *testing.T) {
	pair := &Subscription{topics(5, 5)}
	members := []Member{
		{ID: "a", Subscription: pair}, {ID: "b", InstanceID: new("2"), Subscription: pair}, {ID: "c", InstanceID: new("1"), Subscription: pair},
		{ID: "d", Subscription: &Subscription{topics(5, 5, 1)[2:]}},
	}
	assign(t, Range, members)
	for i, want := range [][]int32{{4, 4}, {2, 3, 2, 3}, {0, 1, 0, 1}, {0}} {
		if got := record.Indexes(members[i].Previous); !slices.Equal(got, want) {
			t.Errorf("%s got %v, want %v", members[i].ID, got, want)
		}
	}
}

// One member joins 999 that share 100 topics of 100 partitions.
func BenchmarkUniform(b *testing.B) {
	for _, subscriptions := range []int{1, 1000} {
		b.Run(fmt.Sprint(subscriptions, " subscriptions"), func(b *testing.B) {
			random, all := rand.New(rand.NewPCG(1, 0)), topics(slices.Repeat([]int32{100}, 100)...)
			members := make([]Member, 1000)
			for i := range members {
				if members[i].Subscription = members[0].Subscription; i < subscriptions {
					members[i].Subscription = &Subscription{slices.DeleteFunc(slices.Clone(all), func(Topic) bool { return i > 0 && random.IntN(2) == 0 })}
				}
			}
			for i, target := range Uniform(members[:999]) {
				members[i].Previous = target
			}
			for b.Loop() {
				Uniform(members)
			}
		})
	}
}
