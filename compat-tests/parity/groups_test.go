//go:build compat

package parity

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// member is what a client says of itself to a group's coordinator.
type member struct {
	group, id  string
	instance   *string
	generation int32
}

// join offers protocols of a consumer that subscribes to the topic that is named like its group.
func join(m member, protocols ...string) *kmsg.JoinGroupRequest {
	req := &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: "consumer", SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000,
	}
	for _, name := range protocols {
		subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.group}, UserData: []byte(name)}
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return req
}

func syncGroup(m member, assignees ...member) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for i, a := range assignees {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: a.id, MemberAssignment: []byte{byte(i)}})
	}
	return req
}

func heartbeat(m member) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func leave(members ...member) *kmsg.LeaveGroupRequest {
	req := &kmsg.LeaveGroupRequest{Group: members[0].group, MemberID: members[0].id}
	for _, m := range members {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: m.id, InstanceID: m.instance})
	}
	return req
}

func describeGroups(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: groups}
}

// after returns the member as a JoinGroup response leaves it.
func (m member) after(resp kmsg.Response) member {
	joined := resp.(*kmsg.JoinGroupResponse)
	m.id, m.generation = joined.MemberID, joined.Generation
	return m
}

// introduce fetches a new member's id, where the version demands that.
func (s *scenario) introduce(m member) member {
	s.t.Helper()
	if s.version(kmsg.JoinGroup) < 4 || m.instance != nil {
		return m
	}
	return m.after(s.send(join(m, "range")))
}

// found makes a member the only one of a stable group.
func (s *scenario) found(m member) member {
	s.t.Helper()
	m = m.after(s.send(join(s.introduce(m), "range")))
	s.send(syncGroup(m, m))
	return m
}

func (s *scenario) awaitRebalance(m member) {
	s.t.Helper()
	await(s, heartbeat(m), func(r *kmsg.HeartbeatResponse) bool { return r.ErrorCode == kerr.RebalanceInProgress.Code })
}

// impostors are the ways to get a member wrong.
func impostors(m member) []member {
	return []member{
		{m.group + "-missing", m.id, nil, m.generation}, {"", m.id, nil, m.generation},
		{m.group, "stranger", nil, m.generation}, {m.group, "", nil, m.generation},
		{m.group, m.id, m.instance, m.generation + 1}, {m.group, m.id, m.instance, -1},
		{m.group, m.id, new("unknown-instance"), m.generation}, {m.group, "stranger", m.instance, m.generation},
	}
}

func TestRebalance(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for v := range s.versions(kmsg.JoinGroup) {
		group := s.name(v)
		look := func(m member) {
			t.Helper()
			s.send(describeGroups(group))
			s.listing().send(&kmsg.ListGroupsRequest{})
			s.send(heartbeat(m))
			s.send(commit(m, orders, 1, 0))
		}
		a := s.as("a").found(member{group: group})
		look(a)

		b := s.as("b").introduce(member{group: group})
		joining := s.as("b").start(join(b, "sticky", "range"))
		s.awaitRebalance(a)
		look(a)
		s.send(syncGroup(a))
		a = a.after(s.as("a").send(join(a, "range")))
		b = b.after(joining())
		look(b)
		s.as("b").send(join(b, "sticky", "range")) // as if the answer was lost

		syncing := s.as("b").start(syncGroup(b))
		s.send(syncGroup(a, a, b))
		syncing()
		look(b)
		s.as("b").send(join(b, "sticky", "range")) // a follower with nothing new starts no rebalance

		s.send(leave(a))
		look(b)
		b = b.after(s.as("b").send(join(b, "sticky", "range")))
		s.send(leave(b))
		look(b)
	}
}

func TestRefusedJoins(t *testing.T) {
	s := begin(t)
	type request = kmsg.JoinGroupRequest
	for v := range s.versions(kmsg.JoinGroup) {
		m := s.found(member{group: s.name(v)})
		for _, joiner := range []member{{group: m.group}, {group: s.name("new", v)}} {
			s.send(edited(join(joiner, "range"), func(r *request) { r.SessionTimeoutMillis = 5999 }))
			s.send(edited(join(joiner, "range"), func(r *request) { r.SessionTimeoutMillis = 1_800_001 }))
			s.send(edited(join(joiner, "range"), func(r *request) { r.ProtocolType = "" }))
			s.send(join(joiner))
			s.send(join(member{group: joiner.group, id: "stranger"}, "range"))
			s.send(describeGroups(joiner.group))
		}
		s.send(join(member{}, "range"))
		s.send(join(member{group: m.group}, "other"))
		s.send(join(m, "other"))
		s.send(edited(join(member{group: m.group}, "range"), func(r *request) { r.ProtocolType = "connect" }))
	}
}

func TestSyncHeartbeatAndLeave(t *testing.T) {
	s := begin(t)
	for _, instance := range []*string{nil, new("static")} {
		m := s.found(member{group: s.name(instance == nil), instance: instance})
		for range s.versions(kmsg.Heartbeat) {
			for _, sender := range append(impostors(m), m) {
				s.send(heartbeat(sender))
			}
		}
		for range s.versions(kmsg.SyncGroup) {
			for _, sender := range append(impostors(m), m) {
				s.send(syncGroup(sender))
			}
			s.send(edited(syncGroup(m), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("other") }))
			s.send(edited(syncGroup(m), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("other") }))
			s.send(edited(syncGroup(m), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = nil }))
			m = m.after(s.send(join(m, "range")))
			s.send(syncGroup(m, member{id: "stranger"})) // the leader leaves itself out
		}
		for v := range s.versions(kmsg.LeaveGroup) {
			for i := range impostors(m) {
				m := s.found(member{group: s.name(instance == nil, "-", v, "-", i), instance: instance})
				s.send(leave(impostors(m)[i]))
				s.send(leave(member{group: m.group, instance: instance}, m))
				s.send(describeGroups(m.group))
			}
			s.send(&kmsg.LeaveGroupRequest{Group: m.group})
			s.send(leave(s.introduce(member{group: m.group})))
		}
	}
}

func TestStaticMembers(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for v := range s.versions(kmsg.JoinGroup) {
		if v < 5 {
			continue
		}
		fresh := member{group: s.name(v), instance: new("static")}
		old := s.found(fresh)
		restarted := fresh.after(s.send(join(fresh, "range")))
		s.send(syncGroup(restarted))
		s.send(describeGroups(fresh.group))
		s.send(join(old, "range"))
		s.send(syncGroup(old))
		s.send(heartbeat(old))
		s.send(commit(old, orders, 1, 0))
		s.send(leave(old))
		s.send(join(member{group: fresh.group, id: restarted.id, instance: new("other")}, "range"))
		s.send(join(fresh, "sticky", "range")) // with another protocol, a restart rebalances
		s.send(describeGroups(fresh.group))
	}
}

func TestALateMemberIsLeftOut(t *testing.T) {
	s := begin(t)
	hasty := func(m member) *kmsg.JoinGroupRequest {
		return edited(join(m, "range"), func(r *kmsg.JoinGroupRequest) { r.RebalanceTimeoutMillis = 3000 })
	}
	late := s.as("late").found(member{group: s.name("group")})
	late = late.after(s.as("late").send(hasty(late)))
	s.as("late").send(syncGroup(late, late))
	s.as("prompt").send(hasty(s.as("prompt").introduce(member{group: late.group})))
	s.send(heartbeat(late))
	await(s, describeGroups(late.group), func(r *kmsg.DescribeGroupsResponse) bool { return r.Groups[0].State == "Empty" }) // it never synced
}

func TestDescribeAndListGroups(t *testing.T) {
	s := begin(t)
	stable, static := s.found(member{group: s.name("stable")}), s.found(member{group: s.name("static"), instance: new("static")})
	empty, pending := s.found(member{group: s.name("empty")}), s.introduce(member{group: s.name("pending")})
	s.send(leave(empty))
	simple := member{group: s.name("simple"), generation: -1}
	s.send(commit(simple, s.topic("orders", 1), 1, 0))
	for range s.versions(kmsg.DescribeGroups) {
		for _, operations := range []bool{false, true} {
			req := describeGroups(stable.group, static.group, empty.group, pending.group, simple.group, s.name("missing"), stable.group)
			req.IncludeAuthorizedOperations = operations
			s.send(req)
		}
		s.send(describeGroups())
	}
	for range s.versions(kmsg.ListGroups) {
		for _, states := range [][]string{nil, {"Stable"}, {"empty", " STABLE "}, {"Dead"}, {"nonsense"}} {
			s.listing().send(&kmsg.ListGroupsRequest{StatesFilter: states})
		}
		for _, types := range [][]string{{"classic"}, {"Classic", "share"}, {"consumer"}, {"nonsense"}} {
			s.listing().send(&kmsg.ListGroupsRequest{TypesFilter: types})
		}
	}
}
