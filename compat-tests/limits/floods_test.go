//go:build compat && slow

package limits

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch/batchtest"
)

// A flood makes the broker remember something new at each step, until it is refused.
type flood struct {
	name        string
	connections int
	step        func(c conn, n int) (refused bool, err error)
}

const (
	halfAnHour = 30 * 60 * 1000
	// Producers flood so many partitions that the limit of each would not be enough.
	producerPartitions, producerIDs = 50, 20_000
)

var floods = []flood{
	{"groups with offsets", 16, commitInNewGroup},
	{"classic groups", 16, joinNewClassicGroup},
	{"members of a classic group", 16, askForMemberID},
	{"consumer groups", 16, func(c conn, n int) (bool, error) { return heartbeat(c, fmt.Sprint("consumers-", n), n) }},
	{"members of consumer groups", 4, func(c conn, n int) (bool, error) { return heartbeat(c, fmt.Sprint("crowd-", n/500), n) }},
	{"transactional ids", 64, initTransactionalID},
	{"producer ids", 8, produceWithNewID},
	{"fetch sessions", 1, func(c conn, _ int) (bool, error) { return openSession(c, fetchRequest(wideTopic, 500)) }},
	{"fetch sessions with long names", 1, openSessionWithLongNames},
}

// outcome takes one error for the refusal, and any other for a failure.
func outcome(code int16, refusals ...*kerr.Error) (refused bool, err error) {
	for _, refusal := range refusals {
		if code == refusal.Code {
			return true, nil
		}
	}
	// A busy machine may time a write out.
	if err = kerr.ErrorForCode(code); errors.Is(err, kerr.CoordinatorNotAvailable) || errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = nil
	}
	return false, err
}

func commitInNewGroup(c conn, n int) (bool, error) {
	topic := kmsg.OffsetCommitRequestTopic{Topic: wideTopic}
	for p := range int32(10) {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, LeaderEpoch: -1})
	}
	resp, err := ask[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{
		Version: 7, Group: fmt.Sprint("offsets-", n), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{topic},
	})
	if err != nil {
		return false, err
	}
	return outcome(resp.Topics[0].Partitions[0].ErrorCode, kerr.PolicyViolation)
}

func joinRequest(version int16, group string, metadataBytes int) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: version, Group: group, SessionTimeoutMillis: halfAnHour, RebalanceTimeoutMillis: halfAnHour, ProtocolType: "flood",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "flood", Metadata: make([]byte, metadataBytes)}},
	}
}

// joinNewClassicGroup pads some requests, in case a member keeps all of its own alive.
func joinNewClassicGroup(c conn, n int) (bool, error) {
	req := joinRequest(3, fmt.Sprint("classic-", n), 100)
	padding := 0
	if n%10 == 0 {
		padding = 200_000
	}
	if _, err := c.Write(padded(frame(req), padding)); err != nil {
		return false, err
	}
	resp, err := c.receive(req)
	if err != nil {
		return false, err
	}
	return outcome(resp.(*kmsg.JoinGroupResponse).ErrorCode, kerr.PolicyViolation)
}

func askForMemberID(c conn, _ int) (bool, error) {
	resp, err := ask[*kmsg.JoinGroupResponse](c, joinRequest(5, "pending", 0))
	if err != nil || resp.ErrorCode == kerr.MemberIDRequired.Code {
		return false, err
	}
	return outcome(resp.ErrorCode, kerr.GroupMaxSizeReached, kerr.PolicyViolation)
}

func heartbeat(c conn, group string, n int) (bool, error) {
	resp, err := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: fmt.Sprint("member-", n), RebalanceTimeoutMillis: halfAnHour,
		SubscribedTopicNames: []string{producersTopic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	if err != nil {
		return false, err
	}
	return outcome(resp.ErrorCode, kerr.PolicyViolation)
}

func initProducerID(c conn, transactionalID *string) (*kmsg.InitProducerIDResponse, error) {
	return ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{
		Version: 4, TransactionalID: transactionalID, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1,
	})
}

func initTransactionalID(c conn, n int) (bool, error) {
	resp, err := initProducerID(c, new(fmt.Sprint("transactor-", n)))
	if err != nil {
		return false, err
	}
	return outcome(resp.ErrorCode, kerr.PolicyViolation)
}

// produceWithNewID is never refused, since the broker forgets producers instead.
func produceWithNewID(c conn, n int) (enough bool, err error) {
	id, err := initProducerID(c, nil)
	if err != nil || id.ErrorCode != 0 {
		return false, err
	}
	batch := batchtest.New(time.Now().UnixMilli(), batchtest.Record(0, 0, nil, nil))
	batch.ProducerID, batch.ProducerEpoch, batch.FirstSequence = id.ProducerID, 0, 0
	resp, err := ask[*kmsg.ProduceResponse](c, produceRequest(producersTopic, producerPartitions, batch.Bytes()))
	if err != nil {
		return false, err
	}
	for _, p := range resp.Topics[0].Partitions {
		err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
	}
	return n >= producerIDs, err
}

func openSession(c conn, req *kmsg.FetchRequest) (bool, error) {
	req.SessionEpoch, req.MaxBytes = 0, 1
	resp, err := ask[*kmsg.FetchResponse](c, req)
	if err != nil {
		return false, err
	}
	return resp.SessionID == 0, kerr.ErrorForCode(resp.ErrorCode)
}

func openSessionWithLongNames(c conn, _ int) (bool, error) {
	req := fetchRequest(wideTopic, 1)
	for i := range 30 {
		req.Topics = append(req.Topics, fetchRequest(fmt.Sprint(i, strings.Repeat("x", 32_000)), 1).Topics...)
	}
	return openSession(c, req)
}
