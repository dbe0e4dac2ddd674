package handlers_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
)

// groupBroker has a topic "t" of three partitions, and has been asked for a coordinator.
func groupBroker(t *testing.T, settings map[string]string) (*brokertest.Broker, *brokertest.Conn, [16]byte) {
	t.Helper()
	b := brokertest.Start(t, settings)
	topicID := b.CreateTopic("t", 3)
	c := b.Dial()
	expectCode(t, brokertest.Call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).ErrorCode, nil)
	return b, c, topicID
}

// groupMember is a client that remembers what JoinGroup told it.
type groupMember struct {
	conn       *brokertest.Conn
	group, id  string
	instance   *string
	generation int32
}

func (m *groupMember) joinRequest(version int16) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: []byte("subscription")}},
	}
}

func (m *groupMember) joined() *kmsg.JoinGroupResponse {
	resp := m.conn.Receive().(*kmsg.JoinGroupResponse)
	m.id, m.generation = resp.MemberID, resp.Generation
	return resp
}

func (m *groupMember) join(version int16) *kmsg.JoinGroupResponse {
	m.conn.Send(m.joinRequest(version))
	return m.joined()
}

// syncRequest assigns to each of the given members its own id.
func (m *groupMember) syncRequest(version int16, to ...*groupMember) *kmsg.SyncGroupRequest {
	req := &kmsg.SyncGroupRequest{
		Version: version, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		ProtocolType: new("consumer"), Protocol: new("range"),
	}
	for _, each := range to {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: each.id, MemberAssignment: []byte(each.id)})
	}
	return req
}

func (m *groupMember) sync(to ...*groupMember) *kmsg.SyncGroupResponse {
	return brokertest.Call[*kmsg.SyncGroupResponse](m.conn, m.syncRequest(5, to...))
}

func (m *groupMember) heartbeat() int16 {
	req := &kmsg.HeartbeatRequest{Version: 4, Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	return brokertest.Call[*kmsg.HeartbeatResponse](m.conn, req).ErrorCode
}

func (m *groupMember) commit() int16 {
	req := offsetCommitRequest(9, m.group, [16]byte{}, 0)
	req.MemberID, req.InstanceID, req.Generation = m.id, m.instance, m.generation
	return commitCodes(m.conn, req)[0]
}

// awaitRebalance sends heartbeats until a join on another connection has arrived.
func (m *groupMember) awaitRebalance(t *testing.T) {
	t.Helper()
	code := m.heartbeat()
	for ; code == 0; code = m.heartbeat() {
		runtime.Gosched()
	}
	expectCode(t, code, kerr.RebalanceInProgress)
}

func stableMember(t *testing.T, c *brokertest.Conn, group string, instance *string) *groupMember {
	t.Helper()
	m := &groupMember{conn: c, group: group, instance: instance}
	if m.join(9).ErrorCode == kerr.MemberIDRequired.Code {
		m.join(9)
	}
	expectCode(t, m.sync(m).ErrorCode, nil)
	return m
}

// joinedPair returns two members that have joined group "g" and not yet synced.
func joinedPair(t *testing.T) (b *brokertest.Broker, leader, follower *groupMember) {
	t.Helper()
	b, c, _ := groupBroker(t, nil)
	leader, follower = stableMember(t, c, "g", nil), &groupMember{conn: b.Dial(), group: "g"}
	follower.conn.Send(follower.joinRequest(3))
	leader.awaitRebalance(t)
	if led, followed := leader.join(9), follower.joined(); len(led.Members) != 2 || len(followed.Members) != 0 || followed.LeaderID != leader.id {
		t.Fatalf("the leader got %+v and the follower %+v", led, followed)
	}
	return b, leader, follower
}

func describedGroup(c *brokertest.Conn, version int16) kmsg.DescribeGroupsResponseGroup {
	return brokertest.Call[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{"g"}}).Groups[0]
}

func TestMemberJoinsSyncsAndLeavesAtEveryVersion(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	for version := range int16(10) {
		m := &groupMember{conn: c, group: fmt.Sprint("g", version)}
		resp := m.join(version)
		if version >= 4 {
			expectCode(t, resp.ErrorCode, kerr.MemberIDRequired)
			resp = m.join(version)
		}
		if resp.ErrorCode != 0 || resp.Generation != 1 || resp.LeaderID != m.id || *resp.Protocol != "range" ||
			!strings.HasPrefix(m.id, "test-") || string(resp.Members[0].ProtocolMetadata) != "subscription" {
			t.Fatalf("v%d: %+v", version, resp)
		}
		if synced := brokertest.Call[*kmsg.SyncGroupResponse](c, m.syncRequest(min(version, 5), m)); string(synced.MemberAssignment) != m.id {
			t.Fatalf("v%d: %+v", version, synced)
		}
		beat := &kmsg.HeartbeatRequest{Version: min(version, 4), Group: m.group, MemberID: m.id, Generation: 1}
		expectCode(t, brokertest.Call[*kmsg.HeartbeatResponse](c, beat).ErrorCode, nil)
		leave := &kmsg.LeaveGroupRequest{Version: min(version, 5), Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id}}}
		expectCode(t, brokertest.Call[*kmsg.LeaveGroupResponse](c, leave).ErrorCode, nil)
		expectCode(t, m.heartbeat(), kerr.UnknownMemberID)
	}
}

func TestMetadataAndAssignmentsOfAnotherProtocolPassUntouched(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	const opaque = "\xff\xfe no consumer wrote this\x00"
	m := &groupMember{conn: c, group: "g"}
	join := m.joinRequest(3)
	join.ProtocolType, join.Protocols = "connect", []kmsg.JoinGroupRequestProtocol{{Name: "sessioned", Metadata: []byte(opaque)}, {Name: "default"}}
	c.Send(join)
	if resp := m.joined(); resp.ErrorCode != 0 || *resp.Protocol != "sessioned" || string(resp.Members[0].ProtocolMetadata) != opaque {
		t.Fatalf("joined with %+v", resp)
	}
	sync := m.syncRequest(3, m)
	sync.GroupAssignment[0].MemberAssignment = []byte(opaque + "either")
	if resp := brokertest.Call[*kmsg.SyncGroupResponse](c, sync); resp.ErrorCode != 0 || string(resp.MemberAssignment) != opaque+"either" {
		t.Fatalf("synced with %+v", resp)
	}
}

func TestJoinChecksGroupIDSessionTimeoutAndSize(t *testing.T) {
	_, c, _ := groupBroker(t, map[string]string{"group.max.size": "1"})
	expectCode(t, (&groupMember{conn: c}).join(9).ErrorCode, kerr.InvalidGroupID)
	for timeout, want := range map[int32]*kerr.Error{
		5999: kerr.InvalidSessionTimeout, 6000: kerr.MemberIDRequired, 1_800_000: kerr.MemberIDRequired, 1_800_001: kerr.InvalidSessionTimeout,
	} {
		req := (&groupMember{group: "timeouts"}).joinRequest(9)
		req.SessionTimeoutMillis = timeout
		expectCode(t, brokertest.Call[*kmsg.JoinGroupResponse](c, req).ErrorCode, want)
	}
	stableMember(t, c, "g", nil)
	expectCode(t, (&groupMember{conn: c, group: "g"}).join(9).ErrorCode, kerr.GroupMaxSizeReached)
}

func TestJoinV0WaitsForOthersAsLongAsItsSessionTimeout(t *testing.T) {
	b, c, _ := groupBroker(t, nil)
	first, second := &groupMember{conn: c, group: "g"}, &groupMember{conn: b.Dial(), group: "g"}
	first.join(0)
	second.conn.Send(second.joinRequest(0))
	first.awaitRebalance(t)
	if resp := first.join(0); len(resp.Members) != 2 {
		t.Fatalf("a member was evicted: %+v", resp)
	}
}

func TestProtocolFieldsAreTheGroupsOrNull(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	if resp := (&groupMember{conn: c, group: "g"}).join(6); *resp.Protocol != "" {
		t.Errorf("an error at v6 names protocol %q", *resp.Protocol)
	}
	m := &groupMember{conn: c, group: "other"}
	if resp := m.join(7); resp.Protocol != nil || resp.ProtocolType != nil || resp.Generation != -1 {
		t.Errorf("an error at v7 is %+v", resp)
	}
	if resp := m.join(7); *resp.Protocol != "range" || *resp.ProtocolType != "consumer" {
		t.Errorf("joined with %+v", resp)
	}
	for _, name := range []*string{nil, new("sticky")} {
		req := m.syncRequest(5)
		req.Protocol = name
		if resp := brokertest.Call[*kmsg.SyncGroupResponse](c, req); resp.ErrorCode != kerr.InconsistentGroupProtocol.Code || resp.Protocol != nil || resp.ProtocolType != nil {
			t.Errorf("a sync with the wrong protocol got %+v", resp)
		}
	}
	if resp := m.sync(m); *resp.Protocol != "range" || *resp.ProtocolType != "consumer" {
		t.Errorf("synced with %+v", resp)
	}
}

func TestFollowersSyncGetsTheLeadersAssignmentOrTheNextRebalance(t *testing.T) {
	_, leader, follower := joinedPair(t)
	follower.conn.Send(follower.syncRequest(5))
	leader.sync(leader, follower)
	if resp := follower.conn.Receive().(*kmsg.SyncGroupResponse); string(resp.MemberAssignment) != follower.id {
		t.Fatalf("the follower got %+v", resp)
	}

	_, leader, follower = joinedPair(t)
	follower.conn.Send(follower.syncRequest(5))
	brokertest.Call[*kmsg.LeaveGroupResponse](leader.conn, &kmsg.LeaveGroupRequest{Group: "g", MemberID: leader.id})
	expectCode(t, follower.conn.Receive().(*kmsg.SyncGroupResponse).ErrorCode, kerr.RebalanceInProgress)
}

func TestMemberThatTheLeaderLeftOutGetsAnEmptyAssignment(t *testing.T) {
	_, leader, follower := joinedPair(t)
	leader.sync(leader)
	if resp := follower.sync(); resp.ErrorCode != 0 || len(resp.MemberAssignment) != 0 {
		t.Fatalf("the follower got %+v", resp)
	}
}

func TestHeartbeatAndCommitTakeTurnsFailingDuringARebalance(t *testing.T) {
	_, leader, follower := joinedPair(t)
	expectCode(t, follower.heartbeat(), nil)
	expectCode(t, follower.commit(), kerr.RebalanceInProgress)

	leader.sync(leader, follower)
	leader.conn.Send(leader.joinRequest(9))
	follower.awaitRebalance(t)
	expectCode(t, follower.commit(), nil)

	follower.generation--
	expectCode(t, follower.heartbeat(), kerr.IllegalGeneration)
	expectCode(t, follower.commit(), kerr.IllegalGeneration)
	follower.id = "stranger"
	expectCode(t, follower.heartbeat(), kerr.UnknownMemberID)
	expectCode(t, follower.commit(), kerr.UnknownMemberID)
}

func TestRestartedStaticMemberKeepsItsPlaceAndFencesTheOldOne(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	old := stableMember(t, c, "g", new("one"))
	for version, skip := range map[int16]bool{8: false, 9: true} {
		restarted := &groupMember{conn: c, group: "g", instance: new("one")}
		resp := restarted.join(version)
		if resp.Generation != 1 || restarted.id == old.id || resp.SkipAssignment != skip || (resp.LeaderID == restarted.id) != skip {
			t.Fatalf("v%d: %+v", version, resp)
		}
		if got := string(restarted.sync().MemberAssignment); got != old.id {
			t.Errorf("v%d: assigned %q, want %q", version, got, old.id)
		}
	}
	expectCode(t, old.heartbeat(), kerr.FencedInstanceID)
	expectCode(t, old.commit(), kerr.FencedInstanceID)
}

func TestLeaveAnswersForEachMember(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	stableMember(t, c, "g", new("one"))
	members := []kmsg.LeaveGroupRequestMember{{MemberID: "stale", InstanceID: new("one")}, {InstanceID: new("one")}, {MemberID: "stranger"}}
	for group, want := range map[string][]*kerr.Error{
		"g":      {kerr.FencedInstanceID, nil, kerr.UnknownMemberID},
		"absent": {kerr.UnknownMemberID, kerr.UnknownMemberID, kerr.UnknownMemberID},
	} {
		resp := brokertest.Call[*kmsg.LeaveGroupResponse](c, &kmsg.LeaveGroupRequest{Version: 5, Group: group, Members: members})
		expectCode(t, resp.ErrorCode, nil)
		for i := range members {
			expectCode(t, resp.Members[i].ErrorCode, want[i])
		}
	}
	expectCode(t, brokertest.Call[*kmsg.LeaveGroupResponse](c, &kmsg.LeaveGroupRequest{Version: 2, Group: "g", MemberID: "stranger"}).ErrorCode, kerr.UnknownMemberID)
}

func TestAbsentGroupIsDescribedAsDead(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	if g := describedGroup(c, 5); g.State != "Dead" || g.ErrorCode != 0 {
		t.Errorf("v5: %+v", g)
	}
	if g := describedGroup(c, 6); g.State != "Dead" || g.ErrorCode != kerr.GroupIDNotFound.Code || !strings.Contains(*g.ErrorMessage, `"g"`) {
		t.Errorf("v6: %+v", g)
	}
}

func TestMemberMetadataIsDescribedOnlyWhileStable(t *testing.T) {
	_, leader, follower := joinedPair(t)
	expect := func(state, protocol, metadata, assignment string) {
		t.Helper()
		g := describedGroup(follower.conn, 6)
		m := g.Members[0]
		got := []string{g.State, g.ProtocolType, g.Protocol, string(m.ProtocolMetadata), string(m.MemberAssignment), m.ClientID, m.ClientHost}
		if want := []string{state, "consumer", protocol, metadata, assignment, "test", "/127.0.0.1"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("CompletingRebalance", "", "", leader.id)
	leader.sync(leader, follower)
	expect("Stable", "range", "subscription", leader.id)
	leader.conn.Send(leader.joinRequest(9))
	follower.awaitRebalance(t)
	expect("PreparingRebalance", "", "", leader.id)
}

func TestGroupsAreListedThroughFilters(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	stableMember(t, c, "live", nil)
	commitCodes(c, offsetCommitRequest(9, "idle", [16]byte{}, 0))
	const idle, live = "idle//Empty/classic ", "live/consumer/Stable/classic "
	for _, test := range []struct {
		states, types []string
		want          string
	}{
		{nil, nil, idle + live},
		{[]string{" STABLE "}, nil, live},
		{[]string{"empty", "nonsense"}, []string{"Classic"}, idle},
		{nil, []string{"consumer"}, ""},
	} {
		got := ""
		for _, g := range brokertest.Call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: test.states, TypesFilter: test.types}).Groups {
			got += fmt.Sprintf("%s/%s/%s/%s ", g.Group, g.ProtocolType, g.GroupState, g.GroupType)
		}
		if got != test.want {
			t.Errorf("states %q and types %q list %q, want %q", test.states, test.types, got, test.want)
		}
	}
}

func TestStableGroupSurvivesARestartWithoutARebalance(t *testing.T) {
	b, leader, follower := joinedPair(t)
	leader.sync(leader, follower)
	b.Restart()
	for _, m := range []*groupMember{leader, follower} {
		m.conn = b.Dial()
		if got := string(m.sync().MemberAssignment); got != m.id {
			t.Errorf("%s is assigned %q", m.id, got)
		}
		expectCode(t, m.heartbeat(), nil)
		expectCode(t, m.commit(), nil)
	}
}

func TestRepeatingALargeGroupCannotInflateTheResponse(t *testing.T) {
	b, c, _ := groupBroker(t, nil)
	m := &groupMember{conn: c, group: "g"}
	req := m.joinRequest(3)
	req.Protocols[0].Metadata = make([]byte, 500<<10)
	c.Send(req)
	m.joined()
	expectCode(t, m.sync().ErrorCode, nil)

	groups := brokertest.Call[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Version: 6, Groups: slices.Repeat([]string{"g"}, 1000)}).Groups
	expectCode(t, groups[100].ErrorCode, nil)
	expectCode(t, groups[200].ErrorCode, kerr.PolicyViolation)
	if got := strings.Count(b.Log(), "response too large"); got != 1 {
		t.Errorf("the cause is logged %d times, want once", got)
	}
}
