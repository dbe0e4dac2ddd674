package scenario

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func grouping() []Scenario {
	return []Scenario{
		{"group/range", "Two members share a topic with the range assignor", "subscribe range", shareWith("range")},
		{"group/roundrobin", "Two members share a topic with the round-robin assignor", "subscribe roundrobin", shareWith("roundrobin")},
		{"group/sticky", "Two members share a topic with the sticky assignor", "subscribe sticky", shareWith("sticky")},
		{"group/cooperative", "A member keeps its place in the partitions that do not move", "subscribe cooperative-sticky", func(t *trial) {
			rebalanceIncrementally(t, settings{Assignor: "cooperative-sticky"}, "cooperative-sticky")
		}},
		{"group/consumer-protocol", "The same with group.protocol=consumer", "subscribe consumer_protocol", func(t *trial) {
			t.needAPI(kmsg.ConsumerGroupHeartbeat)
			rebalanceIncrementally(t, settings{GroupProtocol: consumerProtocol}, consumerProtocol)
		}},
		{"group/hand-over", "A new member starts where the old one committed, and nothing repeats", "subscribe commit", handOver},
		{"group/member-leaves", "The partitions of a member that closes go to the other", "subscribe", takeOver(sessionTimeoutMs, (*client).close)},
		{"group/member-dies", "The partitions of a member that is killed go to the other", "subscribe", takeOver(shortSessionMs, (*client).kill)},
		{"group/static", "A static member restarts without a rebalance", "subscribe static_membership", restartStaticMember},
		{"group/idle-member", "With more members than partitions, one waits and then takes over", "subscribe", moreMembersThanPartitions},
		{"group/fan-out", "Each of two groups gets every record", "subscribe", fanOut},
	}
}

// team is a group that reads one topic.
type team struct {
	t          *trial
	topic      string
	partitions int
	settings   settings
}

func (t *trial) team(partitions int, s settings) *team {
	s.Group = t.group()
	return &team{t, t.topic(int32(partitions)), partitions, s}
}

func (g *team) join() *client { return g.t.subscribe(g.settings, g.topic) }

// share waits for the broker to say that the members share the topic. Then it writes records with that label, and
// checks that each member consumes those of its own partitions.
func (g *team) share(label string, members ...*client) (groupState, []protocol.Record) {
	var names []string
	for _, c := range members {
		names = append(names, c.name)
	}
	state := g.t.awaitGroup(g.settings.Group, len(members), g.partitions, names...)
	written := g.t.write(spread(g.topic, label, g.partitions))
	// The second round finds records that reached a wrong member while the others were awaited.
	for range 2 {
		for _, c := range members {
			c.expectAmong(labelled(label), only(written, in(state.member(c.name).partitions...)))
		}
	}
	return state, written
}

func shareWith(assignor string) func(*trial) {
	return func(t *trial) {
		g := t.team(4, settings{Assignor: assignor})
		a := g.join()
		g.share("alone", a)
		state, _ := g.share("shared", a, g.join())
		t.equal("the group's assignor", assignor, state.protocol)
	}
}

// Nothing is committed, so a partition that was given up and got back would be read again.
func rebalanceIncrementally(t *trial, s settings, wantProtocol string) {
	g := t.team(4, s)
	a := g.join()
	_, before := g.share("alone", a)
	state, since := g.share("shared", a, g.join())
	t.equal("the group's protocol", wantProtocol, state.protocol)
	kept := in(state.member(a.name).partitions...)
	a.expectAmong(kept, only(append(before, since...), kept))
}

func handOver(t *trial) {
	g := t.team(4, settings{})
	a := g.join()
	_, before := g.share("alone", a)
	a.commit(g.topic, after(before))
	b := g.join()
	state, since := g.share("shared", a, b)
	a.expect(append(before, only(since, in(state.member(a.name).partitions...))...))
	b.expect(only(since, in(state.member(b.name).partitions...)))
}

func takeOver(sessionMs int, end func(*client)) func(*trial) {
	return func(t *trial) {
		g := t.team(4, settings{SessionTimeoutMs: sessionMs})
		leader := g.join()
		g.share("first", leader)
		g.settings.SessionTimeoutMs = sessionTimeoutMs
		other := g.join()
		g.share("shared", leader, other)
		end(leader)
		g.share("left", other)
	}
}

func restartStaticMember(t *trial) {
	g := t.team(4, settings{InstanceID: "stays", SessionTimeoutMs: 2 * sessionTimeoutMs})
	stays := g.join()
	g.share("alone", stays)
	g.settings.InstanceID = "restarts"
	old := g.join()
	before, _ := g.share("shared", stays, old)
	instance := before.member(old.name).instanceID
	if instance == nil {
		t.fail("a member with an instance id", "it has none")
	}
	t.equal("the instance id", "restarts", *instance)
	joins := stays.proxy.Seen().Count(kmsg.JoinGroup)

	old.kill()
	restarted := g.join()
	// The broker may keep the client id that the instance first came with, so only the member id shows the change.
	awaitEqual(t, "the old member id is in the group", false, func() (bool, error) {
		state, err := t.admin().describeGroup(t.ctx, g.settings.Group)
		for _, m := range state.members {
			if m.id == before.member(old.name).id {
				return true, err
			}
		}
		return false, err
	})
	written := t.write(spread(g.topic, "restarted", g.partitions))
	restarted.expectAmong(labelled("restarted"), only(written, in(before.member(old.name).partitions...)))
	stays.expectAmong(labelled("restarted"), only(written, in(before.member(stays.name).partitions...)))
	t.equal("JoinGroup requests from the member that stayed", joins, stays.proxy.Seen().Count(kmsg.JoinGroup))
}

func moreMembersThanPartitions(t *trial) {
	g := t.team(1, settings{})
	busy, idle := g.join(), g.join()
	if state, _ := g.share("both", busy, idle); len(state.member(busy.name).partitions) == 0 {
		busy, idle = idle, busy
	}
	busy.close()
	g.share("left", idle)
}

func fanOut(t *trial) {
	topic := t.topic(3)
	written := t.write(spread(topic, "n", 3))
	groups := []string{t.group(), t.group()}
	a, b := t.subscribe(settings{Group: groups[0]}, topic), t.subscribe(settings{Group: groups[1]}, topic)
	a.expect(written)
	b.expect(written)
	t.awaitGroup(groups[0], 1, 3, a.name)
	t.awaitGroup(groups[1], 1, 3, b.name)
}
