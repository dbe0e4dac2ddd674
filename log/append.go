package log

import (
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
)

// AppendOptions go with a batch that the leader appends.
type AppendOptions struct {
	LeaderEpoch int32
	Now         time.Time

	// FirstBatchFailed says that this producer's sequence 0 was refused, so that a later batch must not overtake its
	// retry. Otherwise a producer that the log does not know may start at any sequence, since it may have expired.
	FirstBatchFailed bool

	Guard           Guard // for a batch that opens a transaction
	FromCoordinator bool  // the batch has no sequence, and is never a duplicate

	// EpochPerTransaction is transaction.version 2. Every transaction starts at sequence 0, and its marker raises the epoch.
	EpochPerTransaction bool
}

// Appended says where a batch is. For a duplicate it describes the original.
type Appended struct {
	BaseOffset, End int64
	Timestamp       int64 // the batch's largest
	Duplicate       bool
	NeedsSync       bool // flush.messages wants Sync(End) before the batch is acknowledged
}

// Append gives b, which batch.Admit has passed, its offset and leader epoch in place, and writes it to the page cache.
func (l *Log) Append(b batch.Batch, o AppendOptions) (Appended, error) {
	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkLeader(o.LeaderEpoch); err != nil {
		return Appended{}, err
	}
	if len(b) > l.config.SegmentBytes {
		return Appended{}, errcode.New(kerr.RecordListTooLarge,
			"a batch of %d bytes is larger than segment.bytes, which is %d", len(b), l.config.SegmentBytes)
	}
	original, duplicate, err := l.producers.Check(b, producer.Terms{
		MustStartAtZero: o.FirstBatchFailed || o.EpochPerTransaction && b.Transactional(), NoSequences: o.FromCoordinator,
		Verified: o.Guard.log == l && o.Guard.cuts == l.cuts.Load(), VerifiedAt: o.Guard.end,
	})
	if err != nil {
		return Appended{}, err
	}
	if duplicate {
		end := original.LastOffset + 1
		return Appended{
			BaseOffset: original.LastOffset - int64(original.OffsetDelta), End: end, Timestamp: original.Timestamp,
			Duplicate: true, NeedsSync: l.needsSync(end),
		}, nil
	}
	return l.appendChecked(b, o)
}

// Doubt says that the append which ended there was not acknowledged, so that its retry is known for longer.
func (l *Log) Doubt(end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.Doubt(min(end, l.end))
}

// checkLeader is called with l.mu held.
func (l *Log) checkLeader(leaderEpoch int32) error {
	if l.appendErr == nil && leaderEpoch < max(l.epochs.Latest(), 0) {
		return errcode.New(kerr.NotLeaderForPartition, "leader epoch %d of %s is over", leaderEpoch, l.name)
	}
	return l.appendErr
}

func (l *Log) appendChecked(b batch.Batch, o AppendOptions) (Appended, error) {
	b.SetBaseOffset(l.end)
	b.SetLeaderEpoch(o.LeaderEpoch)
	if err := l.write(b, o.Now.UnixMilli()); err != nil {
		return Appended{}, l.writeFailed(err)
	}
	return Appended{BaseOffset: b.BaseOffset(), End: l.end, Timestamp: b.MaxTimestamp(), NeedsSync: l.needsSync(l.end)}, nil
}

// write stores batches that have their offsets. Each step can be repeated if a later one found no descriptor.
func (l *Log) write(batches []byte, nowMs int64) error {
	for len(batches) > 0 {
		first := batch.Batch(batches[:batch.Batch(batches).Size()])
		l.epochs.Begin(first.LeaderEpoch(), first.BaseOffset())
		if err := l.prepare(nowMs); err != nil {
			return err
		}
		if active := l.active().Summary(); !active.Holds(first, 0) || active.Size > 0 && l.mustRoll(active, first, 0, nowMs) {
			if err := l.roll(first.BaseOffset(), nowMs); err != nil {
				return err
			}
		}
		run := batches[:len(first)+l.sharing(first, batches[len(first):], nowMs)]
		if err := l.prepareMarkers(run); err != nil {
			return err
		}
		if err := l.active().Append(run, nowMs); err != nil {
			return err
		}
		for b := range batch.All(run) {
			l.advance(b, nowMs)
		}
		l.startFlushTimer()
		batches = batches[len(run):]
	}
	return nil
}

// prepareMarkers does what could fail in noting an abort, before the batches are written.
func (l *Log) prepareMarkers(batches []byte) error {
	for b := range batch.All(batches) {
		if !b.Control() {
			continue
		}
		if err := l.prepareAborts(); err != nil {
			return err
		}
		return l.active().FlushAborts(false)
	}
	return nil
}

// sharing returns how many bytes of the batches that follow first can share its write.
func (l *Log) sharing(first batch.Batch, following []byte, nowMs int64) (n int) {
	for b := range batch.All(following) {
		active, pending := l.active().Summary(), len(first)+n
		if b.LeaderEpoch() != first.LeaderEpoch() || !active.Holds(b, pending) || l.mustRoll(active, b, pending, nowMs) {
			break
		}
		n += len(b)
	}
	return n
}

// prepare sees to it that the log has a folder and a segment, and that its epochs are saved.
func (l *Log) prepare(nowMs int64) error {
	if l.home == nil {
		if err := l.makeFolder(); err != nil {
			return err
		}
	}
	if err := l.saveEpochs(); err != nil || len(l.segments) > 0 {
		return err
	}
	return l.roll(l.end, nowMs)
}

// advance takes in a batch that the last segment now holds. It needs all of a control batch.
func (l *Log) advance(header batch.Batch, nowMs int64) {
	l.end = header.LastOffset() + 1
	r := l.producers.Record(header, l.epochs.StartAt(header.BaseOffset()), nowMs)
	if header.Transactional() {
		l.unsettled.Store(!l.producers.Settled())
	}
	if r.Aborted {
		l.active().AddAbort(abortOf(header, r, &l.producers))
	}
	if grew := l.countProducers(); grew && l.dir.producers.Load() > l.dir.maxProducers {
		r.Forgotten += l.producers.ForgetIdlest()
		l.countProducers()
	}
	if r.Forgotten > 0 {
		l.dir.producerWarning.Do(func() {
			l.dir.logger.Warn("a log has too many producers, and forgot those idle longest", "log", l.name.String(),
				"forgotten", r.Forgotten, "left", l.producers.Len(), "klamm.producers.max", l.dir.maxProducers)
		})
	}
}

// countProducers brings the folder's count up to date. It follows every change of l.producers.
func (l *Log) countProducers() (grew bool) {
	growth := max(l.producers.Len()-producer.Assured, 0) - l.counted
	if growth != 0 {
		l.counted += growth
		l.dir.producers.Add(int64(growth))
	}
	return growth > 0
}

func (l *Log) makeFolder() error {
	if err := l.dir.clearWayFor(l); err != nil {
		return err
	}
	folder := l.dir.folderOf(l.name)
	if err := folder.Make(); err != nil {
		return err
	}
	l.moveInto(folder)
	return nil
}

func (l *Log) moveInto(folder *disk.Folder) {
	l.home = &segment.Home{Folder: folder, Logger: l.dir.logger, Unreadable: func(err error) { _ = l.readFailed(err) }}
	l.home.IndexInterval.Store(int64(l.config.IndexIntervalBytes))
}

// saveEpochs puts a new epoch on disk before its first batch, so that recovery can check the batch against it.
func (l *Log) saveEpochs() error {
	if !l.epochs.Unsaved {
		return nil
	}
	var err error
	if folder := l.home.Folder; len(l.segments) > 0 {
		err = folder.Replace(epoch.FileName, l.epochs.Encode())
	} else if err = folder.WriteFile(checkpoint.TopicIDFile, checkpoint.EncodeTopicID(l.topicID)); err == nil {
		// A new folder costs no sync. Its first checkpoint syncs these two files, and a power cut that tears them
		// before then finds nothing in the folder that was promised.
		err = folder.WriteFile(epoch.FileName, l.epochs.Encode())
	}
	l.epochs.Unsaved = err != nil
	return err
}

// mustRoll applies Kafka's rule to a batch that would follow pending more bytes. A segment's age is how far b's
// timestamp is past that of its first batch.
func (l *Log) mustRoll(active segment.Summary, b batch.Batch, pending int, nowMs int64) bool {
	ageMs := nowMs - l.activeSinceMs
	if active.FirstTimestamp >= 0 {
		ageMs = max(b.MaxTimestamp(), 0) - active.FirstTimestamp
	}
	maxAge := l.config.SegmentAge
	if l.config.Compact {
		maxAge = min(maxAge, l.config.MaxCompactionLag)
	}
	jitter := time.Duration(l.jitter * float64(min(l.config.SegmentJitter, maxAge)))
	return ageMs > (maxAge-jitter).Milliseconds() || active.Size+int64(pending+len(b)) > int64(l.config.SegmentBytes) ||
		active.IndexesFull(l.config.SegmentIndexBytes)
}

// roll starts a segment at the log's end or after a gap, and has the one before it synced in the background.
func (l *Log) roll(base, nowMs int64) error {
	if len(l.segments) > 0 {
		if err := l.active().Seal(); err != nil {
			return err
		}
	}
	next, err := segment.Create(l.home, base, l.producers.OpenSince(base))
	if err != nil {
		return err
	}
	if base > l.end {
		l.active().EndAt(base)
	}
	l.segments, l.end, l.namesUnsynced = append(l.segments, next), base, true
	l.activeSinceMs, l.jitter = nowMs, rand.Float64()
	if len(l.segments) > 1 {
		if l.rolled == nil {
			l.dir.chores.add(l.saveRolled)
		}
		l.rolled = l.capture()
	}
	return nil
}
