package group

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group/internal/consumer"
)

const rebalanceTimeout = 20 * time.Second

// client is a consumer of either protocol. It has one request under way at a time, and reads the answer when it likes.
type client struct {
	w       *world
	classic bool // and cooperative
	Identity
	epoch   int32
	topics  []string
	pattern string // in place of topics, which then lists its matches

	owned, told map[Partition]bool
	claimed     []Partition // in its last JoinGroup
	behind      bool        // must send everything, or join again
	sync        *SyncRequest
	answer      chan func()
}

func (c *client) String() string { return fmt.Sprintf("%s@%d", c.MemberID, c.epoch) }

// act takes the client's next step. With lossy, an answer may never arrive.
func (c *client) act(lossy bool) {
	if c.answer != nil {
		select {
		case handle := <-c.answer:
			if c.answer = nil; lossy && c.w.random.IntN(8) == 0 {
				c.behind, c.sync = true, nil
			} else {
				handle()
			}
		default:
		}
		return
	}
	var request func() func()
	switch {
	case !c.classic:
		request = c.consumerHeartbeat(lossy)
	case c.sync != nil:
		request = c.syncGroup()
	case c.behind:
		request = c.joinGroup()
	default:
		request = c.classicHeartbeat()
	}
	answer := make(chan func(), 1)
	c.answer = answer
	go func() { answer <- request() }()
}

func (c *client) failed(err error) bool {
	if err == nil {
		return false
	}
	c.behind = true
	switch {
	case errors.Is(err, kerr.UnknownMemberID) && c.classic:
		c.MemberID, c.owned = "", nil
	case errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.FencedMemberEpoch),
		errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, kerr.FencedInstanceID):
		c.epoch, c.owned, c.told = 0, nil, nil
	case errors.Is(err, kerr.UnreleasedInstanceID), errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.MemberIDRequired),
		errors.Is(err, kerr.NotCoordinator), errors.Is(err, kerr.CoordinatorNotAvailable):
	default:
		c.w.t.Errorf("%v got %v", c, err)
	}
	return true
}

func (c *client) consumerHeartbeat(slow bool) func() func() {
	if !slow || c.w.random.IntN(2) == 0 {
		maps.DeleteFunc(c.owned, func(p Partition, _ bool) bool { return !c.told[p] })
	}
	req := ConsumerHeartbeat{Identity: c.Identity, Epoch: c.epoch, RebalanceTimeoutMs: -1}
	if c.behind || !slow || c.w.random.IntN(4) > 0 {
		req.Owned = slices.AppendSeq(consumer.Owned{}, maps.Keys(c.owned))
	}
	if c.behind {
		req.RebalanceTimeoutMs, req.Topics, req.Regex = int32(rebalanceTimeout.Milliseconds()), []string{}, new(c.pattern)
		if c.pattern == "" {
			req.Topics = append(req.Topics, c.topics...)
		}
	}
	c.behind = false
	return func() func() {
		answer, err := c.w.ConsumerHeartbeat(c.w.t.Context(), "g", req)
		return func() {
			if c.failed(err) {
				return
			}
			if c.epoch = answer.Epoch; answer.Assignment != nil {
				c.told = setOf(answer.Assignment)
				c.owned = setOf(slices.AppendSeq(answer.Assignment, maps.Keys(c.owned)))
			}
		}
	}
}

func setOf(partitions []Partition) map[Partition]bool {
	set := map[Partition]bool{}
	for _, p := range partitions {
		set[p] = true
	}
	return set
}

func (c *client) classicHeartbeat() func() func() {
	who, generation := c.Identity, c.epoch
	return func() func() {
		err := c.w.Heartbeat(c.w.t.Context(), "g", who, generation)
		return func() { c.failed(err) }
	}
}

func (c *client) joinGroup() func() func() {
	subscription := kmsg.ConsumerMemberMetadata{Version: 2, Topics: c.topics, Generation: c.epoch}
	c.claimed, c.behind = slices.SortedFunc(maps.Keys(c.owned), Partition.Compare), false
	for _, p := range c.claimed {
		subscription.OwnedPartitions = append(subscription.OwnedPartitions,
			kmsg.ConsumerMemberMetadataOwnedPartition{Topic: c.w.names[p.Topic], Partitions: []int32{p.Index}})
	}
	req := JoinRequest{
		Identity: c.Identity, SessionTimeout: 45 * time.Second, RebalanceTimeout: rebalanceTimeout, RequireMemberID: true,
		ProtocolType: "consumer", Protocols: []Protocol{{Name: "cooperative", Metadata: subscription.AppendTo(nil)}},
	}
	return func() func() {
		result := c.w.join("g", req)
		return func() {
			if result.Err == nil || errors.Is(result.Err, kerr.MemberIDRequired) {
				c.MemberID = result.MemberID
			}
			if !c.failed(result.Err) {
				c.epoch, c.sync = result.Generation, &SyncRequest{Identity: c.Identity, Generation: result.Generation, Assignments: c.lead(result)}
			}
		}
	}
}

// lead deals the partitions out in turn, but withholds one that another member still claims.
func (c *client) lead(joined JoinResult) map[string][]byte {
	type place struct {
		topic string
		index int32
	}
	subscribers, claimants := map[string][]string{}, map[place][]string{}
	for _, m := range joined.Members {
		var s kmsg.ConsumerMemberMetadata
		c.w.want(s.ReadFrom(m.Metadata), nil)
		for _, name := range s.Topics {
			subscribers[name] = append(subscribers[name], m.MemberID)
		}
		for _, o := range s.OwnedPartitions {
			claimants[place{o.Topic, o.Partitions[0]}] = append(claimants[place{o.Topic, o.Partitions[0]}], m.MemberID)
		}
	}
	shares := map[string][]kmsg.ConsumerMemberAssignmentTopic{}
	for name, ids := range subscribers {
		for _, p := range c.w.partitions(name) {
			id := ids[int(p.Index)%len(ids)]
			if !slices.ContainsFunc(claimants[place{name, p.Index}], func(other string) bool { return other != id }) {
				shares[id] = append(shares[id], kmsg.ConsumerMemberAssignmentTopic{Topic: name, Partitions: []int32{p.Index}})
			}
		}
	}
	assignments := map[string][]byte{}
	for id, topics := range shares {
		assignments[id] = (&kmsg.ConsumerMemberAssignment{Topics: topics}).AppendTo(nil)
	}
	return assignments
}

func (c *client) syncGroup() func() func() {
	req := *c.sync
	c.sync = nil
	return func() func() {
		result := c.w.Sync(c.w.t.Context(), "g", req)
		return func() {
			if c.failed(result.Err) {
				return
			}
			var assignment kmsg.ConsumerMemberAssignment
			if len(result.Assignment) > 0 {
				c.w.want(assignment.ReadFrom(result.Assignment), nil)
			}
			c.owned = map[Partition]bool{}
			for _, t := range assignment.Topics {
				for _, index := range t.Partitions {
					c.owned[Partition{Topic: c.w.ids[t.Topic], Index: index}] = true
				}
			}
			c.behind = c.behind || slices.ContainsFunc(c.claimed, func(p Partition) bool { return !c.owned[p] })
		}
	}
}

// quit gives everything up, and leaves without waiting for the answer.
func (c *client) quit() {
	epoch := int32(consumer.LeaveEpoch)
	if c.InstanceID != nil {
		epoch = consumer.PauseEpoch
	}
	if c.classic {
		_, _ = c.w.Leave(c.w.t.Context(), "g", []Departure{{Identity: c.Identity}})
	} else {
		_, _ = c.w.ConsumerHeartbeat(c.w.t.Context(), "g", ConsumerHeartbeat{Identity: c.Identity, Epoch: epoch})
	}
}
