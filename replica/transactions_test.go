package replica_test

import (
	"context"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
)

// leader is a partition whose one follower fetches only when the test says so.
type leader struct {
	*replica.Partition
	t        *testing.T
	follower *replica.Follower
}

func newLeader(t *testing.T) leader {
	l := leader{t: t, follower: replica.NewFollower(metadata.Incarnation{ID: 2, Epoch: 1})}
	d := metadata.Empty().Edit()
	for id := int32(1); id <= 2; id++ {
		d.PutBroker(metadata.Broker{Incarnation: metadata.Incarnation{ID: id, Epoch: 1}})
	}
	d.PutTopic(metadata.Topic{Name: "t", ID: uuid.New()})
	d.PutPartition("t", 0, metadata.Partition{Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: 1, MinISR: 2})
	dir, err := log.OpenDir(log.DirOptions{Path: "data", FS: disktest.New()})
	l.must(err)
	l.must(dir.Claim(log.Owner{ClusterID: "test", StoreID: uuid.New(), BrokerID: 1, Revision: d.Revision}))
	manager := replica.NewManager(replica.Options{
		Self: d.Broker(1).Incarnation, Dir: dir, Logger: slog.New(slog.DiscardHandler), LeaseTime: time.Hour,
		Report: func(context.Context, []metadata.Report) error { return nil }, Leased: func(time.Time) bool { return true },
	})
	t.Cleanup(func() {
		manager.Close()
		l.must(dir.Close())
	})
	manager.Apply(d.Since(metadata.Empty()))
	l.must(manager.Start(t.Context()))
	l.Partition, err = manager.Leader("t", 0)
	l.must(err)
	return l
}

func (l leader) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// transact appends a record and its marker.
func (l leader) transact(commit bool) {
	var builder batch.Builder
	builder.Add(time.Now().UnixMilli(), nil, nil)
	o := replica.AppendOptions{AcksAll: true, LeaderEpoch: replica.AnyEpoch}
	o.Guard, _ = l.Guard(7, 0)
	_, err := l.Append(builder.BuildTransactional(7, 0), o)
	l.must(err)
	_, err = l.AppendMarker(batch.Marker{ProducerID: 7, Commit: commit}, o)
	l.must(err)
}

// read also returns where the records end.
func (l leader) read(offset int64, who replica.Reader) (fetched replica.Fetched, end int64) {
	fetched, err := l.Read(replica.ReadOptions{Offset: offset, LeaderEpoch: replica.AnyEpoch, LastFetchedEpoch: replica.AnyEpoch, MaxBytes: math.MaxInt32, Reader: who})
	defer fetched.Records.Release()
	records := make([]byte, fetched.Records.Len())
	if len(records) > 0 {
		err = fetched.Records.ReadInto(records)
	}
	if err != nil {
		l.t.Error(err)
	}
	end = offset
	for b := range batch.All(records) {
		end = b.LastOffset() + 1
	}
	return fetched, end
}

func (l leader) replicateTo(end int64) { l.read(end, replica.Reader{Follower: l.follower}) }

func TestAVerdictCountsOnlyOnceItsMarkerIsReplicated(t *testing.T) {
	l := newLeader(t)
	l.transact(true)
	l.transact(false)
	for replicated, want := range []int64{0, 0, 2, 2, 4} {
		l.replicateTo(int64(replicated))
		fetched, end := l.read(0, replica.Reader{ReadCommitted: true})
		latest, err := l.ListOffset(replica.OffsetQuery{Timestamp: replica.Latest, LeaderEpoch: replica.AnyEpoch, ReadCommitted: true})
		if l.must(err); fetched.HighWatermark != int64(replicated) || fetched.LastStable != want || end != want || latest.Offset != want {
			t.Errorf("with %d replicated: %+v, records up to %d, latest %d; want %d", replicated, fetched, end, latest.Offset, want)
		}
	}
}

func TestAFetchEndsAtTheStableOffsetThatItReportsWhileThatMoves(t *testing.T) {
	const last = 2000
	l, done := newLeader(t), make(chan struct{})
	for range last / 2 {
		l.transact(false)
	}
	go func() {
		defer close(done)
		for end := range int64(last) {
			l.replicateTo(end + 1)
		}
	}()
	for offset := int64(0); offset < last && !t.Failed(); {
		fetched, end := l.read(offset, replica.Reader{ReadCommitted: true})
		if end != fetched.LastStable || end != fetched.HighWatermark&^1 || int64(len(fetched.Aborted)) != (end-offset)/2 {
			t.Errorf("from %d: records up to %d with %d aborts, stable offset %d, high watermark %d", offset, end, len(fetched.Aborted), fetched.LastStable, fetched.HighWatermark)
		}
		offset = end
	}
	<-done
}
