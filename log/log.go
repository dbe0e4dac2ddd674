package log

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
	"github.com/klamm/klamm/log/internal/sieve"
)

// Config holds a topic's settings for its logs. It has no defaults.
type Config struct {
	SegmentBytes       int           // segment.bytes
	SegmentIndexBytes  int           // segment.index.bytes
	IndexIntervalBytes int           // index.interval.bytes
	SegmentAge         time.Duration // segment.ms
	SegmentJitter      time.Duration // segment.jitter.ms
	FlushMessages      int64         // flush.messages; math.MaxInt64 for never
	FlushInterval      time.Duration // flush.ms; math.MaxInt64 for never

	Delete, Compact bool          // cleanup.policy
	Retention       time.Duration // retention.ms; negative for never
	RetentionBytes  int64         // retention.bytes; negative for any

	DeleteRetention   time.Duration // delete.retention.ms; math.MaxInt64 for never
	MinCompactionLag  time.Duration // min.compaction.lag.ms
	MaxCompactionLag  time.Duration // max.compaction.lag.ms; math.MaxInt64 for never
	MinCleanableRatio float64       // min.cleanable.dirty.ratio
}

// Horizon is how far replication lets retention and compaction go.
type Horizon struct {
	Committed int64 // the high watermark; they touch nothing at or above its last stable offset

	// CompactedEverywhere is how far every assigned replica has compacted, or math.MaxInt64 with one replica.
	// Tombstones and markers at or above it stay, however old: a replica that missed one would keep the deleted key,
	// or never end the transaction.
	CompactedEverywhere int64
}

// Producer is an idempotent producer that a log knows.
type Producer struct {
	ID            int64
	Epoch         int16
	LastSequence  int32 // -1 if it has written no record in this epoch
	LastTimestamp int64 // the largest of its last batch

	CoordinatorEpoch int32 // the highest of its markers, or -1
	TransactionStart int64 // the first offset of its open transaction, or -1
}

// Bounds says that a log holds offsets in [Start, End).
type Bounds struct{ Start, End int64 }

// EpochEnd is the offset after the last record of a leader epoch. Both fields are -1 if the epoch is unknown.
type EpochEnd struct {
	Epoch int32
	End   int64
}

// Log is one partition on disk. It is safe for concurrent use.
type Log struct {
	dir      *Dir
	name     checkpoint.Partition
	topicID  uuid.UUID
	revision int64
	horizon  func() Horizon
	failed   func()

	cuts      atomic.Int64 // counts truncations, so that a reader can tell one from damage; changed under mu
	lingering atomic.Int64 // segments that were let go of and still have readers; one less once the log is shut
	unused    func()       // called when that reaches -1

	unsettled atomic.Bool // a transaction may hold the stable offset back; changed under mu

	compactAfter time.Time   // for compactLogs alone
	urged        atomic.Bool // by CompactNow

	appendMu sync.Mutex // held by whatever moves the log's end

	syncMu       sync.Mutex // held while syncing, so that those who wait share the next sync, and while segments are replaced
	hasStartFile bool
	startInFile  int64

	mu         sync.Mutex
	config     Config
	home       *segment.Home      // nil until the log has a folder
	segments   []*segment.Segment // by offset; the last one takes the appends
	start, end int64
	staged     uint64 // the token of the latest staged segment that was taken in
	compaction sieve.Progress
	epochs     epoch.History
	producers  producer.Table
	counted    int // of them, in dir.producers

	activeSinceMs int64   // when the last segment was made or opened
	jitter        float64 // its share of segment.jitter.ms

	recoveryPoint int64       // everything below is synced
	syncWanted    int64       // appends up to here were told to sync
	namesUnsynced bool        // the folder has files that a power cut might lose
	flushTimer    *time.Timer // runs while flush.ms has something to sync
	saved         saved
	rolled        *state // taken at the latest roll, until it is saved

	appendErr error // each of these three implies those above it
	syncErr   error
	readErr   error
}

// SetConfig changes the settings from the next append on.
func (l *Log) SetConfig(config Config) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if config.FlushInterval != l.config.FlushInterval {
		l.stopFlushTimer()
	}
	l.config = config
	if l.home != nil {
		l.home.IndexInterval.Store(int64(config.IndexIntervalBytes))
	}
	l.startFlushTimer()
}

// Bounds returns the offsets that the log holds.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bounds()
}

func (l *Log) bounds() Bounds { return Bounds{Start: l.start, End: l.end} }

// Size returns the bytes of the log's .log files.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return sizeOf(l.segments)
}

func sizeOf(segments []*segment.Segment) (size int64) {
	for _, seg := range segments {
		size += seg.Summary().Size
	}
	return size
}

// Producers returns the log's idempotent producers, by id.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	states := l.producers.States()
	l.mu.Unlock()
	producers := make([]Producer, len(states))
	for i, state := range states {
		epoch, last := state.Last()
		producers[i] = Producer{
			ID: state.ID, Epoch: epoch, LastSequence: last.LastSequence, LastTimestamp: last.Timestamp,
			CoordinatorEpoch: state.CoordinatorEpoch, TransactionStart: state.TransactionStart,
		}
	}
	slices.SortFunc(producers, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return producers
}

func (l *Log) active() *segment.Segment { return l.segments[len(l.segments)-1] }

// BeginEpoch notes that a leader epoch starts at the log's end. It reaches the disk just before its first batch.
func (l *Log) BeginEpoch(epoch int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.epochs.Begin(epoch, l.end)
}

// EpochAt returns the leader epoch that offset belongs to, or -1.
func (l *Log) EpochAt(offset int64) int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.At(offset)
}

// LastEpoch returns the leader epoch of the last batch, even if retention has removed it, or -1.
func (l *Log) LastEpoch() int32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.At(l.end - 1)
}

// EndOfEpoch answers OffsetForLeaderEpoch: the newest epoch that is not above the given one, and where it ends.
func (l *Log) EndOfEpoch(leaderEpoch int32) EpochEnd {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, end := l.epochs.EndOf(leaderEpoch, l.end)
	if end != epoch.Unknown && end <= l.start { // as in Kafka, what lies below the log's start is forgotten
		found, end = leaderEpoch, l.start
	}
	return EpochEnd{Epoch: found, End: end}
}

// shut makes every later call fail with reason. It calls unused once the last reader has gone.
func (l *Log) shut(reason error, unused func()) {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	l.refuse(reason)
	segments := l.segments
	l.segments, l.producers, l.rolled = nil, producer.Table{}, nil
	l.countProducers()
	l.mu.Unlock()

	for _, seg := range segments {
		l.closeSegment(seg, false)
	}
	if l.unused == nil {
		l.unused = unused
		l.leave()
	}
}

func (l *Log) leave() {
	if l.lingering.Add(-1) < 0 {
		l.unused()
	}
}
