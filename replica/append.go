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
	// Legacy says that the records are in message format 0 or 1.
	Legacy bool

	// Guard lets a batch open a transaction, and EpochPerTransaction says that it follows transaction.version 2.
	Guard               log.Guard
	EpochPerTransaction bool
}

// Receipt is an append that may still have to be synced or replicated.
type Receipt struct {
	BaseOffset int64
	// LogAppendTime is the time that the broker gave the records, or -1 if they keep the producer's.
	LogAppendTime int64

	partition   *Partition
	end         int64
	leaderEpoch int32
	needsSync   bool
	needsCopies bool
}

// Produce checks a client's records against the topic's rules, and appends them. They are changed in place.
func (p *Partition) Produce(records []byte, o AppendOptions) (Receipt, error) {
	now := time.Now()
	rules := p.settings.Load().rules
	rules.AllowZstd = !o.RefuseZstd
	if o.Legacy {
		upgraded, err := batch.Upgrade(records, rules)
		if err != nil {
			return Receipt{}, err
		}
		records = upgraded
	}
	b, err := batch.Admit(records, rules, now.UnixMilli())
	if err != nil {
		return Receipt{}, err
	}
	return p.append(b, o, now, false)
}

// Append appends a batch that the broker built itself.
func (p *Partition) Append(b batch.Batch, o AppendOptions) (Receipt, error) {
	if limit := p.settings.Load().rules.MaxBytes; len(b) > limit {
		return Receipt{}, errcode.New(kerr.MessageTooLarge, "a batch of %d bytes is above max.message.bytes, %d", len(b), limit)
	}
	return p.append(b, o, time.Now(), true)
}

// Guard says whether a producer's transaction is open here. If not, its coordinator must confirm it, after this call.
func (p *Partition) Guard(producerID int64, epoch int16) (_ log.Guard, open bool) {
	return p.log.Guard(producerID, epoch)
}

// AppendMarker ends a producer's transaction in this partition.
func (p *Partition) AppendMarker(m batch.Marker, o AppendOptions) (Receipt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.mayAppend(o); err != nil {
		return Receipt{}, err
	}
	now := time.Now()
	appended, err := p.log.AppendMarker(m, log.AppendOptions{LeaderEpoch: p.state.LeaderEpoch, Now: now, EpochPerTransaction: o.EpochPerTransaction})
	if err != nil {
		return Receipt{}, err
	}
	return p.appended(appended, o, now), nil
}

func (p *Partition) append(b batch.Batch, o AppendOptions, now time.Time, fromCoordinator bool) (Receipt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.mayAppend(o); err != nil {
		return Receipt{}, err
	}
	appended, err := p.log.Append(b, log.AppendOptions{
		LeaderEpoch: p.state.LeaderEpoch, Now: now, FirstBatchFailed: o.FirstBatchFailed,
		Guard: o.Guard, EpochPerTransaction: o.EpochPerTransaction, FromCoordinator: fromCoordinator,
	})
	if err != nil {
		return Receipt{}, err
	}
	if !appended.Duplicate {
		p.traffic.bytesIn.Add(int64(len(b)))
		p.traffic.recordsIn.Add(int64(b.RecordCount()))
	}
	r := p.appended(appended, o, now)
	if b.LogAppendTime() || appended.Duplicate { // Kafka reports a duplicate's time on any topic
		r.LogAppendTime = appended.Timestamp
	}
	return r, nil
}

func (p *Partition) mayAppend(o AppendOptions) error {
	switch err := p.serving(o.LeaderEpoch); {
	case errors.Is(err, kerr.NotLeaderForPartition):
		return err
	case err != nil:
		return kerr.NotLeaderForPartition
	case o.AcksAll && len(p.state.ISR) < p.state.MinISR:
		return p.tooFewReplicas(kerr.NotEnoughReplicas)
	}
	return nil
}

// appended tells the followers of a batch. The receipt for a duplicate waits as the original's did.
func (p *Partition) appended(a log.Appended, o AppendOptions, now time.Time) Receipt {
	if !a.Duplicate {
		p.tracker.Appended(a.End)
		p.notify(followers)
	}
	if !a.NeedsSync {
		p.tracker.Durable(a.End, now)
		p.advance()
	}
	return Receipt{
		BaseOffset: a.BaseOffset, LogAppendTime: -1, partition: p, end: a.End, leaderEpoch: p.state.LeaderEpoch,
		needsSync: a.NeedsSync, needsCopies: o.AcksAll && p.highWatermark < a.End,
	}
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
		if err := p.log.Sync(r.end); err != nil {
			return err
		}
	}
	if r.Done() {
		return nil
	}
	err := p.await(ctx, r.leaderEpoch, func() (bool, error) {
		if r.needsSync {
			p.tracker.Durable(r.end, time.Now())
			p.advance()
		}
		safe := !r.needsCopies || p.highWatermark >= r.end
		if !safe && len(p.state.ISR) < p.state.MinISR {
			return false, p.tooFewReplicas(kerr.NotEnoughReplicasAfterAppend)
		}
		return safe, nil
	})
	if err != nil && !errors.Is(err, kerr.NotLeaderForPartition) { // every replica keeps an old leader's last batches
		p.log.Doubt(r.end)
	}
	return err
}
