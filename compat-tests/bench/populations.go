//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
)

const sharedTopic = "shared"

// call sends a request of a flexible version, and waits for the answer.
func call[Response kmsg.Response](conn *rawConn, req kmsg.Request) (Response, error) {
	resp := req.ResponseKind()
	err := conn.send(frameOf(req))
	if err == nil {
		err = conn.receive(resp)
	}
	return resp.(Response), err
}

// dialShared makes a topic, and connects so many times.
func dialShared(ctx context.Context, broker *harness.Broker, count int) (conns []*rawConn, err error) {
	err = createTopic(ctx, broker.Addr, sharedTopic, 1, 1, nil)
	for len(conns) < count && err == nil {
		var conn *rawConn
		if conn, err = dialRaw(ctx, broker.Addr); err == nil {
			conns = append(conns, conn)
		}
	}
	return conns, err
}

func produceShared(conn *rawConn, producer *batch.Producer) error {
	builder := batch.Builder{Producer: producer}
	builder.Add(time.Now().UnixMilli(), nil, make([]byte, valueBytes))
	resp, err := call[*kmsg.ProduceResponse](conn, &kmsg.ProduceRequest{Version: 12, Acks: -1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: sharedTopic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Build()}}},
	}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func makePartitions(ctx context.Context, broker *harness.Broker, count int) ([]*rawConn, error) {
	producer, _, err := fillWide(ctx, broker, count)
	if err == nil {
		producer.close()
	}
	return nil, err
}

func makeConnections(ctx context.Context, broker *harness.Broker, count int) ([]*rawConn, error) {
	conns, err := dialShared(ctx, broker, count)
	for i := 0; i < len(conns) && err == nil; i++ {
		err = produceShared(conns[i], nil)
	}
	return conns, err
}

func makeProducers(ctx context.Context, broker *harness.Broker, count int) ([]*rawConn, error) {
	conns, err := dialShared(ctx, broker, 1)
	for i := 0; i < count && err == nil; i++ {
		var id *kmsg.InitProducerIDResponse
		if id, err = call[*kmsg.InitProducerIDResponse](conns[0], &kmsg.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1}); err == nil {
			err = errors.Join(kerr.ErrorForCode(id.ErrorCode), produceShared(conns[0], &batch.Producer{ID: id.ProducerID, Epoch: id.ProducerEpoch}))
		}
	}
	return conns, err
}

// findCoordinator has the broker make its topic of offsets.
func findCoordinator(conn *rawConn) error {
	found, err := call[*kmsg.FindCoordinatorResponse](conn, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: sharedTopic})
	return errors.Join(err, kerr.ErrorForCode(found.ErrorCode))
}

func makeGroups(ctx context.Context, broker *harness.Broker, count int) ([]*rawConn, error) {
	conns, err := dialShared(ctx, broker, 1)
	if err == nil {
		err = findCoordinator(conns[0])
	}
	for i := 0; i < count && err == nil; i++ {
		var resp *kmsg.OffsetCommitResponse
		resp, err = call[*kmsg.OffsetCommitResponse](conns[0], &kmsg.OffsetCommitRequest{
			Version: 8, Group: fmt.Sprint("group-", i), Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: sharedTopic, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}},
		})
		if err == nil {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
	}
	return conns, err
}

// makeMembers forms a classic group in one rebalance.
func makeMembers(ctx context.Context, broker *harness.Broker, count int) ([]*rawConn, error) {
	conns, err := dialShared(ctx, broker, count)
	if err == nil {
		err = findCoordinator(conns[0])
	}
	ids := make([]string, count)
	for i := 0; i < count && err == nil; i++ {
		var refused *kmsg.JoinGroupResponse
		refused, err = join(conns[i], "")
		ids[i] = refused.MemberID
	}
	if err != nil {
		return conns, err
	}
	var all errgroup.Group
	for i, conn := range conns {
		all.Go(func() error { return joinAndSync(conn, ids[i], count) })
	}
	return conns, all.Wait()
}

func join(conn *rawConn, id string) (*kmsg.JoinGroupResponse, error) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{sharedTopic}}
	return call[*kmsg.JoinGroupResponse](conn, &kmsg.JoinGroupRequest{
		Version: 7, Group: sharedTopic, MemberID: id, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	})
}

func joinAndSync(conn *rawConn, id string, count int) error {
	joined, err := join(conn, id)
	if err = errors.Join(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
		return err
	}
	if joined.LeaderID == id && len(joined.Members) != count {
		return fmt.Errorf("the leader was told of %d members", len(joined.Members))
	}
	sync := &kmsg.SyncGroupRequest{Version: 4, Group: sharedTopic, MemberID: id, Generation: joined.Generation}
	for _, m := range joined.Members {
		sync.GroupAssignment = append(sync.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: []byte(m.MemberID)})
	}
	synced, err := call[*kmsg.SyncGroupResponse](conn, sync)
	if err = errors.Join(err, kerr.ErrorForCode(synced.ErrorCode)); err == nil && string(synced.MemberAssignment) != id {
		return errors.New("a member got another's assignment")
	}
	return err
}
