//go:build compat

package compat

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const assignor = "partition.assignment.strategy"

func TestDifferentClientsShareAGroupAndMissNothingWhenOneLeaves(t *testing.T) {
	t.Parallel()
	g := newGroup(t)
	leaver := g.join(java{}, settings{})
	g.awaitMembers("java") // so that the one who leaves is the leader
	stayers := []member{
		g.join(kcat{}, settings{}),
		g.join(franz{}, settings{assignor: "range"}), // its default is one that kcat's defaults lack
	}
	before := g.awaitMembers("franz-go", "java", "kcat")
	settled := g.write()
	g.awaitConsumed()
	for name, m := range map[string]member{"java": leaver, "kcat": stayers[0], "franz-go": stayers[1]} {
		if got, want := partitionsOf(m.records(t)), before[name].partitions; !slices.Equal(got, want) {
			t.Errorf("%s read partitions %v, and was assigned %v", name, got, want)
		}
	}
	awaitCommitted(t, g.addr, groupName, groupTopic)

	g.write() // in flight as it leaves
	leaver.stop(t)
	if _, stays := g.describe().members["java"]; stays {
		t.Error("java is still a member after it has closed")
	}
	g.write() // partly for nobody, until the rebalance is over
	g.awaitMembers("franz-go", "kcat")
	g.write()
	g.awaitConsumed()
	g.checkConsumedOnce(settled)
}

func TestCooperativeRebalanceLeavesUnmovedPartitionsAlone(t *testing.T) {
	t.Parallel()
	g := newGroup(t)
	first := g.join(franz{}, settings{}).(*franzMember)
	g.awaitMembers("franz-go")
	settled := g.write()
	awaitCommitted(t, g.addr, groupName, groupTopic)

	g.join(java{}, settings{assignor: "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"})
	g.join(kcat{}, settings{assignor: "cooperative-sticky"})
	g.write()
	g.awaitMembers("franz-go", "java", "kcat")
	g.write()
	g.awaitConsumed()
	g.checkConsumedOnce(settled)

	if protocol := g.describe().protocol; protocol != "cooperative-sticky" {
		t.Errorf("the group chose %q", protocol)
	}
	if grants := first.grants.Load(); grants != groupPartitions {
		t.Errorf("the first member was handed partitions %d times, want each of %d once", grants, groupPartitions)
	}
}

func TestStaticMembersRestartWithoutARebalance(t *testing.T) {
	t.Parallel()
	g := newGroup(t)
	joinStatic := func(c client) member { return g.join(c, settings{"group.instance.id": c.String()}) }
	leader := joinStatic(java{})
	g.awaitMembers("java")
	follower := joinStatic(kcat{})
	witness := g.join(franz{}, settings{assignor: "range"}).(*franzMember)
	before := g.awaitMembers("franz-go", "java", "kcat")
	g.write()
	awaitCommitted(t, g.addr, groupName, groupTopic)
	grants := witness.grants.Load()

	leader.stop(t)
	follower.stop(t)
	g.write()
	joinStatic(java{})
	joinStatic(kcat{})
	awaitCommitted(t, g.addr, groupName, groupTopic)

	g.checkConsumedOnce(g.written)
	if witness.grants.Load() != grants {
		t.Error("the member that stayed went through a rebalance")
	}
	for name, now := range g.awaitMembers("franz-go", "java", "kcat") {
		restarted := name != "franz-go"
		if was := before[name]; !slices.Equal(now.partitions, was.partitions) || (now.id != was.id) != restarted {
			t.Errorf("%s went from %v to %v, want the same partitions, and a new id if it restarted", name, was, now)
		}
	}
}

const (
	groupName       = "workers"
	groupTopic      = "jobs"
	groupPartitions = 6
)

// group is a consumer group on a broker of its own, with a topic to share.
type group struct {
	t        *testing.T
	addr     string
	admin    *kadm.Client
	producer *kgo.Client
	members  []member // past and present
	written  []string // the values of the topic's records
}

func newGroup(t *testing.T) *group {
	addr := harness.Serve(t, nil).Addr
	createTopic(t, addr, groupTopic, groupPartitions, nil)
	g := &group{t: t, addr: addr, admin: newAdmin(t, addr)}
	g.producer = newFranz(t, addr, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	// Without committed offsets, kcat and Java start at the end, wherever that is when they get there.
	var starts kadm.Offsets
	for partition := range int32(groupPartitions) {
		starts.AddOffset(groupTopic, partition, 0, -1)
	}
	must(t, g.admin.CommitAllOffsets(harness.Context(t), groupName, starts))
	return g
}

// join starts a member, whose client id is its client's name.
func (g *group) join(c client, s settings) member {
	s["group.id"], s["client.id"] = groupName, c.String()
	m := c.join(g.t, g.addr, groupTopic, s)
	g.members = append(g.members, m)
	return m
}

// write adds records to every partition, and returns their values.
func (g *group) write() []string {
	start := len(g.written)
	var records []*kgo.Record
	for i := range int32(20 * groupPartitions) {
		value := fmt.Sprint("job ", len(g.written))
		g.written = append(g.written, value)
		records = append(records, &kgo.Record{Topic: groupTopic, Partition: i % groupPartitions, Value: []byte(value)})
	}
	must(g.t, g.producer.ProduceSync(harness.Context(g.t), records...).FirstErr())
	return g.written[start:]
}

// deliveries counts how often each value was consumed.
func (g *group) deliveries() map[string]int {
	counts := map[string]int{}
	for _, m := range g.members {
		for _, r := range m.records(g.t) {
			counts[*r.Value]++
		}
	}
	return counts
}

func (g *group) awaitConsumed() {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		counts := g.deliveries()
		for _, value := range g.written {
			if counts[value] == 0 {
				return fmt.Errorf("nobody has consumed %q", value)
			}
		}
		return nil
	})
}

// checkConsumedOnce is for records that were committed before their partition moved.
func (g *group) checkConsumedOnce(values []string) {
	g.t.Helper()
	g.awaitConsumed()
	counts := g.deliveries()
	for _, value := range values {
		if counts[value] != 1 {
			g.t.Fatalf("%q was consumed %d times", value, counts[value])
		}
	}
}

type description struct {
	state, protocol string
	members         map[string]membership // by client id
}

type membership struct {
	id         string
	partitions []int32 // sorted
}

func (g *group) describe() description {
	g.t.Helper()
	groups, err := g.admin.DescribeGroups(harness.Context(g.t), groupName)
	must(g.t, err)
	must(g.t, groups.Error())
	described := groups[groupName]
	d := description{state: described.State, protocol: described.Protocol, members: map[string]membership{}}
	for _, m := range described.Members {
		var partitions []int32
		if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
			partitions = slices.Sorted(slices.Values(assigned.Topics[0].Partitions))
		}
		d.members[m.ClientID] = membership{id: m.MemberID, partitions: partitions}
	}
	return d
}

// awaitMembers waits until the named members, in sorted order, hold equal shares of the topic.
func (g *group) awaitMembers(names ...string) map[string]membership {
	g.t.Helper()
	var d description
	harness.Eventually(g.t, func() error {
		d = g.describe()
		settled := d.state == "Stable" && slices.Equal(slices.Sorted(maps.Keys(d.members)), names)
		for _, m := range d.members {
			settled = settled && len(m.partitions) == groupPartitions/len(names)
		}
		if !settled {
			return fmt.Errorf("the group is %v, want it shared by %v", d, names)
		}
		return nil
	})
	return d.members
}

func partitionsOf(records []record) []int32 {
	seen := map[int32]bool{}
	for _, r := range records {
		seen[r.Partition] = true
	}
	return slices.Sorted(maps.Keys(seen))
}
