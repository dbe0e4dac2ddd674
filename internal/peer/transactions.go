package peer

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// Addition is partitions that a producer is about to write to.
type Addition struct {
	TransactionalID string
	ProducerID      int64
	ProducerEpoch   int16
	Partitions      metadata.PartitionSet
	// VerifyOnly asks whether the producer has added them itself, as older clients do.
	VerifyOnly bool
}

// AddPartitions asks a transaction's coordinator to confirm partitions, and returns why it refused each that it did.
// One that cannot be asked refuses them all, and the error says why.
func (c *Client) AddPartitions(ctx context.Context, coordinator int32, a Addition) (map[metadata.TopicPartition]error, error) {
	asked := kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: a.TransactionalID, ProducerID: a.ProducerID, ProducerEpoch: a.ProducerEpoch, VerifyOnly: a.VerifyOnly,
	}
	for topic, partitions := range a.Partitions.ByTopic() {
		asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: topic, Partitions: partitions})
	}
	resp, err := c.request(ctx, coordinator, &kmsg.AddPartitionsToTxnRequest{Version: 5, Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{asked}})
	refused := make(map[metadata.TopicPartition]error, len(a.Partitions))
	for _, tp := range a.Partitions {
		refused[tp] = kerr.CoordinatorNotAvailable
	}
	if err != nil {
		return refused, err
	}
	for _, transaction := range resp.(*kmsg.AddPartitionsToTxnResponse).Transactions {
		for _, t := range transaction.Topics {
			for _, p := range t.Partitions {
				refused[metadata.TopicPartition{Topic: t.Topic, Partition: p.Partition}] = kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	return refused, nil
}

// Markers end one transaction in its partitions.
type Markers struct {
	batch.Marker
	EpochPerTransaction bool
	Partitions          metadata.PartitionSet
}

// maxMarkers is how many partitions fit the limit on a request, whatever their names.
const maxMarkers = 3000

// WriteMarkers asks each leader once, and returns the partitions that may still lack their marker, with a reason.
// One that was deleted needs none.
func (c *Client) WriteMarkers(ctx context.Context, m Markers) (left metadata.PartitionSet, reason error) {
	image := c.image()
	byLeader := map[int32]metadata.PartitionSet{}
	for _, tp := range m.Partitions {
		if t := image.Topic(tp.Topic); t != nil && t.Partition(tp.Partition) != nil {
			leader := t.Partition(tp.Partition).Leader
			byLeader[leader] = append(byLeader[leader], tp)
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for leader, partitions := range byLeader {
		for some := range slices.Chunk(partitions, maxMarkers) {
			calls.Go(func() {
				failed, err := c.writeMarkersAt(ctx, leader, Markers{m.Marker, m.EpochPerTransaction, some})
				mu.Lock()
				defer mu.Unlock()
				if len(failed) > 0 {
					left, reason = left.With(failed...), err
				}
			})
		}
	}
	calls.Wait()
	return left, reason
}

func (c *Client) writeMarkersAt(ctx context.Context, leader int32, m Markers) (failed metadata.PartitionSet, reason error) {
	if leader == metadata.NoBroker {
		return m.Partitions, errcode.New(kerr.LeaderNotAvailable, "the partition has no leader")
	}
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, Committed: m.Commit, CoordinatorEpoch: m.CoordinatorEpoch, TransactionVersion: 1,
	}
	if m.EpochPerTransaction {
		marker.TransactionVersion = 2
	}
	for topic, partitions := range m.Partitions.ByTopic() {
		marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: topic, Partitions: partitions})
	}
	resp, err := c.request(ctx, leader, &kmsg.WriteTxnMarkersRequest{Version: 2, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}})
	if err != nil {
		return m.Partitions, err
	}
	written := map[metadata.TopicPartition]bool{}
	for _, answer := range resp.(*kmsg.WriteTxnMarkersResponse).Markers {
		for _, t := range answer.Topics {
			for _, p := range t.Partitions {
				// A partition that has seen a later epoch of the producer has no transaction of this one left.
				if err := kerr.ErrorForCode(p.ErrorCode); err == nil || errors.Is(err, kerr.InvalidProducerEpoch) {
					written[metadata.TopicPartition{Topic: t.Topic, Partition: p.Partition}] = true
				} else {
					reason = err
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(m.Partitions), func(tp metadata.TopicPartition) bool { return written[tp] }), reason
}
