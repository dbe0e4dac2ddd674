//go:build compat && slow

package exactlyonce

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const groupName, groupTopic, groupPartitions = "workers", "jobs", 6

// quickHeartbeats shortens each step of a rebalance.
var quickHeartbeats = map[string]string{
	"group.consumer.heartbeat.interval.ms":     "500",
	"group.consumer.min.heartbeat.interval.ms": "500",
}

func TestConsumerProtocolSharesATopicAmongThreeLibrariesThroughABrokersKill(t *testing.T) {
	all := libraries(t)
	onOneAndThree(t, quickHeartbeats, func(_ *testing.T, c cluster) {
		g := newGroup(c)
		for _, l := range all {
			g.join(l, "consumer")
		}
		g.awaitShared("consumer")
		c.crash(c.coordinator(c.admin.FindGroupCoordinators, groupName), func() { g.awaitShared("consumer") })
		g.awaitShared("consumer")
		for _, l := range all[:2] {
			g.leave(l)
			g.awaitShared("consumer")
		}
		g.finish()
	})
}

func TestConsumerProtocolIsAdoptedAndGivenUpByALiveGroup(t *testing.T) {
	all := libraries(t)
	onOneAndThree(t, quickHeartbeats, func(_ *testing.T, c cluster) {
		g := newGroup(c)
		for _, l := range all {
			g.join(l, "classic")
		}
		g.awaitShared("classic")
		for _, l := range all {
			g.leave(l)
			g.join(l, "consumer")
			g.awaitShared("consumer")
		}
		for i, l := range all {
			g.leave(l)
			g.join(l, "classic")
			if i < len(all)-1 {
				g.awaitShared("consumer")
			}
		}
		g.awaitShared("classic")
		g.finish()
	})
}

// group is a consumer group whose topic is being written to.
type group struct {
	cluster
	stopFeed func() contents
	members  map[string]*harness.Process // by library
	past     []*harness.Process
}

type delivery struct {
	Partition int32  `json:"partition"`
	Value     string `json:"payload"`
}

func newGroup(c cluster) *group {
	c.create(groupPartitions, groupTopic)
	stop := c.feed(groupTopic, groupPartitions, func(n int) string { return fmt.Sprint("job ", n) })
	return &group{cluster: c, stopFeed: stop, members: map[string]*harness.Process{}}
}

func (g *group) join(l library, protocol string) {
	g.members[l.name] = harness.Background(g.t, with(l.join, g.Bootstrap(), groupTopic,
		"group.id="+groupName, "client.id="+l.name, "group.protocol="+protocol, "auto.offset.reset=earliest"))
}

func (g *group) leave(l library) {
	g.t.Helper()
	must(g.t, g.members[l.name].Stop())
	g.past = append(g.past, g.members[l.name])
	delete(g.members, l.name)
}

// deliveries returns what a member has printed after the first skip bytes.
func (g *group) deliveries(member *harness.Process, skip int) (deliveries []delivery) {
	g.t.Helper()
	for line := range strings.Lines(printed(member)[skip:]) {
		var d delivery
		must(g.t, json.Unmarshal([]byte(line), &d))
		deliveries = append(deliveries, d)
	}
	return deliveries
}

// printed returns the whole lines of a process's output.
func printed(p *harness.Process) string {
	text := p.Output().Stdout
	return text[:strings.LastIndex(text, "\n")+1]
}

// awaitShared waits until the group is of that type, its members have equal shares, and each gets new records from
// all of its share.
func (g *group) awaitShared(groupType string) {
	g.t.Helper()
	skip := map[string]int{}
	for name, member := range g.members {
		skip[name] = len(printed(member))
	}
	harness.Eventually(g.t, func() error {
		shares, err := g.shares(groupType)
		if err != nil {
			return err
		}
		owned := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(shares))...)))
		if len(owned) != groupPartitions || len(slices.Compact(owned)) != groupPartitions {
			return fmt.Errorf("the shares are %v, want one owner for each partition", shares)
		}
		for name, member := range g.members {
			if len(shares[name]) != groupPartitions/len(g.members) {
				return fmt.Errorf("the shares are %v, want an equal one for %s", shares, name)
			}
			recent := g.deliveries(member, skip[name])
			for _, partition := range shares[name] {
				if !slices.ContainsFunc(recent, func(d delivery) bool { return d.Partition == partition }) {
					return fmt.Errorf("%s gets nothing from its partition %d", name, partition)
				}
			}
		}
		return nil
	})
}

// shares returns the partitions by client id. Each of the two requests describes only groups of its own type.
func (g *group) shares(groupType string) (map[string][]int32, error) {
	shares := map[string][]int32{}
	if groupType == "classic" {
		groups, err := g.admin.DescribeGroups(harness.Context(g.t), groupName)
		for _, m := range groups[groupName].Members {
			if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				shares[m.ClientID] = append(shares[m.ClientID], assigned.Topics[0].Partitions...)
			}
		}
		return shares, errors.Join(err, groups.Error())
	}
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = []string{groupName}
	client := g.newcomer()
	defer client.Close()
	response, err := request.RequestWith(harness.Context(g.t), client)
	if err != nil {
		return nil, err
	}
	described := response.Groups[0]
	if described.State != "Stable" {
		return nil, fmt.Errorf("the group has error %d and state %q", described.ErrorCode, described.State)
	}
	for _, m := range described.Members {
		for _, topic := range m.Assignment.TopicPartitions {
			shares[m.ClientID] = append(shares[m.ClientID], topic.Partitions...)
		}
	}
	return shares, nil
}

// finish ends the load, and checks that the group commits all of it and has missed none.
func (g *group) finish() {
	g.t.Helper()
	written := g.stopFeed()
	g.awaitCommitted(groupName, groupTopic, g.awaitStable(groupTopic))
	seen, total := map[delivery]bool{}, 0
	for _, member := range g.members {
		must(g.t, member.Stop())
		g.past = append(g.past, member)
	}
	for _, member := range g.past {
		for _, d := range g.deliveries(member, 0) {
			seen[d] = true
			total++
		}
	}
	for partition, values := range written {
		for _, value := range values {
			if !seen[delivery{partition, value}] {
				g.t.Fatalf("nobody got %q from partition %d", value, partition)
			}
		}
	}
	g.t.Logf("%d records were delivered %d times", written.count(), total)
}
