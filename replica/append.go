package replica

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log"
)

// AppendOptions say how a batch is to be appended.
type AppendOptions struct {
	// AcksAll asks for every in-sync replica, and for enough of them.
	AcksAll bool
	// LeaderEpoch is the epoch that the batch is meant for, or AnyEpoch.
	LeaderEpoch int32
	// FirstBatchFailed says that the producer's first batch was just refused. A later one must not overtake it.
	FirstBatchFailed bool
	// RefuseZstd is for clients too old to read it back.
	RefuseZstd bool
}

// Receipt is an append that may still have to be synced or replicated.
type Receipt struct {
	BaseOffset, End int64
	// LogAppendTime is the time that the broker gave the records, or -1 if they keep the producer's.
	LogAppendTime int64

	partition   *Partition
	leaderEpoch int32
	needsSync   bool
	needsCopies bool
}

// Produce checks a client's records against the topic's rules, and appends them. They are changed in place.
func (p *Partition) Produce(records []byte, o AppendOptions) (Receipt, error) {
	now := time.Now()
	rules := p.settings.Load().rules
	rules.AllowZstd = !o.RefuseZstd
	b, err := batch.Admit(records, rules, now.UnixMilli())
	if err != nil {
		return Receipt{}, err
	}
	return p.append(b, o, now)
}

// Append appends a batch that the broker built itself.
func (p *Partition) Append(b batch.Batch, o AppendOptions) (Receipt, error) {
	if limit := p.settings.Load().rules.MaxBytes; len(b) > limit {
		return Receipt{}, errcode.New(kerr.MessageTooLarge, "a batch of %d bytes is above max.message.bytes, %d", len(b), limit)
	}
	return p.append(b, o, time.Now())
}

func (p *Partition) append(b batch.Batch, o AppendOptions, now time.Time) (Receipt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.serving(o.LeaderEpoch); errors.Is(err, kerr.NotLeaderForPartition) {
		return Receipt{}, err
	} else if err != nil {
		return Receipt{}, kerr.NotLeaderForPartition
	}
	if o.AcksAll && len(p.state.ISR) < p.state.MinISR {
		return Receipt{}, p.tooFewReplicas(kerr.NotEnoughReplicas)
	}
	appended, err := p.log.Append(b, log.AppendOptions{LeaderEpoch: p.state.LeaderEpoch, Now: now, FirstBatchFailed: o.FirstBatchFailed})
	if err != nil {
		return Receipt{}, err
	}
	if !appended.Duplicate {
		p.traffic.bytesIn.Add(int64(len(b)))
		p.traffic.recordsIn.Add(int64(b.RecordCount()))
		p.tracker.Appended(appended.End)
		p.notify(followers)
	}
	if !appended.NeedsSync {
		p.tracker.Durable(appended.End, now)
		p.advance()
	}
	r := Receipt{
		BaseOffset: appended.BaseOffset, End: appended.End, LogAppendTime: -1,
		partition: p, leaderEpoch: p.state.LeaderEpoch,
		needsSync: appended.NeedsSync, needsCopies: o.AcksAll && p.highWatermark < appended.End,
	}
	if b.LogAppendTime() || appended.Duplicate { // Kafka reports a duplicate's time on any topic
		r.LogAppendTime = appended.Timestamp
	}
	return r, nil
}

func (p *Partition) tooFewReplicas(code *kerr.Error) error {
	return errcode.New(code, "%d replica(s) are in sync, and min.insync.replicas is %d", len(p.state.ISR), p.state.MinISR)
}

// Done reports whether the append can be acknowledged without Wait.
func (r Receipt) Done() bool { return !r.needsSync && !r.needsCopies }

// Wait returns nil once the append can be acknowledged. After an error its records may or may not survive. It counts
// only in the epoch of the append: a later one may have other records at these offsets.
func (r Receipt) Wait(ctx context.Context) error {
	p := r.partition
	if r.needsSync {
		if err := p.log.Sync(r.End); err != nil {
			return err
		}
	}
	if r.Done() {
		return nil
	}
	return p.await(ctx, r.leaderEpoch, func() (bool, error) {
		if r.needsSync {
			p.tracker.Durable(r.End, time.Now())
			p.advance()
		}
		safe := !r.needsCopies || p.highWatermark >= r.End
		if !safe && len(p.state.ISR) < p.state.MinISR {
			return false, p.tooFewReplicas(kerr.NotEnoughReplicasAfterAppend)
		}
		return safe, nil
	})
}
