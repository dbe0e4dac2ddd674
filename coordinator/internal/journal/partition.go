package journal

import (
	"context"
	"iter"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
)

// Partition is the Log of a replica that this broker leads. Its writes ask for acks=all, and are refused once the
// leader epoch has moved on, even if this broker leads again.
type Partition struct {
	Replicas    *replica.Manager
	Topic       string
	Index       int32
	LeaderEpoch int32
}

// Append implements Log.
func (p Partition) Append(b batch.Batch, guard log.Guard) (Receipt, error) {
	leader, err := p.Replicas.Leader(p.Topic, p.Index)
	if err != nil {
		return nil, err
	}
	return leader.Append(b, replica.AppendOptions{AcksAll: true, LeaderEpoch: p.LeaderEpoch, Guard: guard})
}

// AppendMarker implements Log.
func (p Partition) AppendMarker(m batch.Marker, epochPerTransaction bool) (Receipt, error) {
	leader, err := p.Replicas.Leader(p.Topic, p.Index)
	if err != nil {
		return nil, err
	}
	return leader.AppendMarker(m, replica.AppendOptions{AcksAll: true, LeaderEpoch: p.LeaderEpoch, EpochPerTransaction: epochPerTransaction})
}

// AwaitCommitted implements Log.
func (p Partition) AwaitCommitted(ctx context.Context) error {
	leader, err := p.Replicas.Leader(p.Topic, p.Index)
	if err != nil {
		return err
	}
	return leader.AwaitCommitted(ctx, p.LeaderEpoch)
}

// Serving implements Log.
func (p Partition) Serving() bool {
	leader, err := p.Replicas.Leader(p.Topic, p.Index)
	return err == nil && leader.Serving(p.LeaderEpoch) == nil
}

// Replay implements Log.
func (p Partition) Replay() iter.Seq2[batch.Batch, error] {
	leader, err := p.Replicas.Leader(p.Topic, p.Index)
	if err != nil {
		return func(yield func(batch.Batch, error) bool) { yield(nil, err) }
	}
	return leader.Replay()
}
