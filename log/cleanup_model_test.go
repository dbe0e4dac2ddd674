package log

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm/klamm/internal/batch"
)

// cleanupMachine drives a log that is compacted, deleted from and truncated. Its model is rig.want, every batch that
// was appended and not truncated, and the bounds. A new follower copies it now and then, and a slow one fetches
// what is committed. Producers from firstTransactional on write transactions.
type cleanupMachine struct {
	*rig
	horizon       *Horizon
	slow          *rig
	start, synced int64
	nowMs         int64
}

const firstTransactional, producers = 2, 5

func TestLogKeepsWhatItMustThroughCleanupAndTruncation(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &cleanupMachine{rig: newRig(t, compacting()), slow: newRig(t, small())}
		m.horizon = m.replicated()
		*m.horizon = Horizon{}
		m.draw(t)
		t.Repeat(map[string]func(*rapid.T){
			"append":        m.appendSome,
			"append more":   m.appendSome,
			"transact":      m.transact,
			"transact more": m.transact,
			"follow":        m.followSlowly,
			"commit":        m.commit,
			"compact":       m.compactSome,
			"compact twice": m.compactTwice,
			"retention":     m.retention,
			"delete before": m.deleteBefore,
			"truncate":      m.truncate,
			"configure":     m.draw,
			"new leader":    func(*rapid.T) { m.epoch++; m.log.BeginEpoch(m.epoch) },
			"copy":          m.copy,
			"restart":       func(*rapid.T) { m.rig, m.synced = m.on(m.closed()), endOf(m.want) },
			"power cut":     m.powerCut,
			"":              m.check,
		})
	})
}

func (m *cleanupMachine) draw(t *rapid.T) {
	m.configure(func(c *Config) {
		c.SegmentBytes = rapid.SampledFrom([]int{200, 500, 2000}).Draw(t, "segment.bytes")
		c.IndexIntervalBytes = rapid.SampledFrom([]int{0, 300}).Draw(t, "index.interval.bytes")
		c.Delete = rapid.Bool().Draw(t, "delete")
		c.Retention = rapid.SampledFrom([]time.Duration{-1, time.Second, 5 * time.Second}).Draw(t, "retention.ms")
		c.RetentionBytes = rapid.SampledFrom([]int64{-1, 1000}).Draw(t, "retention.bytes")
		c.DeleteRetention = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "delete.retention.ms")
		c.MaxCompactionLag = rapid.SampledFrom([]time.Duration{math.MaxInt64, time.Second}).Draw(t, "max.compaction.lag.ms")
	})
}

func (m *cleanupMachine) lastOf(id int64) batch.Batch {
	for _, b := range slices.Backward(m.want) {
		if b.ProducerID() == id {
			return b
		}
	}
	return nil
}

func (m *cleanupMachine) appendSome(t *rapid.T) {
	m.epoch += rapid.Int32Range(0, 1).Draw(t, "new epoch")
	for range rapid.IntRange(1, 10).Draw(t, "batches") {
		var producer *batch.Producer
		if id := rapid.Int64Range(-1, 1).Draw(t, "producer"); id >= 0 {
			producer = &batch.Producer{ID: id}
			// Retention and then a truncation may take every batch from which a sequence could be learnt.
			for _, p := range m.log.Producers() {
				if p.ID == id {
					producer.Sequence = p.LastSequence + 1
				}
			}
		}
		m.nowMs += 50
		m.append(keyed(producer, m.nowMs+rapid.Int64Range(0, 200).Draw(t, "skew"), m.drawWords(t)))
		m.settle()
	}
}

func (m *cleanupMachine) drawWords(t *rapid.T) (words string) {
	for range rapid.IntRange(1, 4).Draw(t, "records") {
		words += fmt.Sprintf(" k%d", rapid.IntRange(0, 9).Draw(t, "key"))
		if rapid.IntRange(0, 4).Draw(t, "tombstone") < 4 {
			words += fmt.Sprintf("=%d", m.nowMs)
		}
	}
	return words
}

func (m *cleanupMachine) transact(t *rapid.T) {
	end := func(id int64) {
		p := m.producer(id)
		must(t, m.mark(batch.Marker{
			ProducerID: id, ProducerEpoch: p.Epoch + rapid.Int16Range(0, 1).Draw(t, "raise"),
			Commit: rapid.Bool().Draw(t, "commit"), CoordinatorEpoch: m.epoch,
		}, AppendOptions{Now: time.UnixMilli(m.nowMs)}))
	}
	for range rapid.IntRange(1, 8).Draw(t, "batches") {
		m.nowMs += 50
		if id := rapid.Int64Range(firstTransactional, producers-1).Draw(t, "producer"); rapid.IntRange(0, 2).Draw(t, "ends") < 2 {
			m.sendAt(id, m.nowMs, m.drawWords(t))
		} else {
			end(id)
		}
	}
	if rapid.IntRange(0, 2).Draw(t, "leaves them open") < 2 {
		for _, p := range m.log.Producers() {
			if p.TransactionStart >= 0 {
				end(p.ID)
			}
		}
	}
}

// stable returns the highest offset that may be stable.
func (m *cleanupMachine) stable() int64 { return stableOf(m.want, m.start, m.horizon.Committed) }

// showsCommitted checks a replica's stable offset, which depends on how much it has of a transaction that starts
// before the log, and what it shows below that.
func (m *cleanupMachine) showsCommitted(t *rapid.T, l *Log) {
	bounds := l.Bounds()
	highWatermark, fates := min(m.horizon.Committed, bounds.End), fatesOf(m.want)
	stable := l.Stable(highWatermark)
	if least := min(max(stableOf(m.want, 0, highWatermark), bounds.Start), highWatermark); stable < least {
		t.Fatalf("the stable offset is %d, below %d", stable, least)
	}
	for _, b := range batchesOf(t, l) {
		if b.Transactional() && b.LastOffset() < stable && fates[b.BaseOffset()].marker >= highWatermark {
			t.Fatalf("the stable offset is %d, beyond the undecided batch at %d", stable, b.BaseOffset())
		}
	}
	readsCommitted(t, l, m.want, stable)
}

// followSlowly lets the slow follower catch up in part. Only then may the leader drop the markers that it has passed.
func (m *cleanupMachine) followSlowly(t *rapid.T) {
	if m.slow.log.Bounds().End < m.start {
		must(t, m.slow.log.Reset(m.start))
	}
	for range 60 - rapid.IntRange(0, 59).Draw(t, "fetches less") {
		data, _ := read(t, m.log, ReadOptions{Offset: m.slow.log.Bounds().End, Limit: m.horizon.Committed, MaxBytes: 350})
		_, err := m.slow.log.Replicate(data, time.Now())
		must(t, err)
	}
	m.slow = m.slow.on(m.slow.killed())
	m.showsCommitted(t, m.slow.log)
	m.horizon.CompactedEverywhere = m.slow.log.Bounds().End
}

// commit moves the horizon to the end of a batch. The records below it are synced, as other replicas have them.
func (m *cleanupMachine) commit(t *rapid.T) {
	m.sync()
	m.synced = endOf(m.want)
	n := len(m.want) - rapid.IntRange(0, len(m.want)).Draw(t, "uncommitted")
	m.horizon.Committed = max(m.horizon.Committed, endOf(m.want[:n]))
}

func (m *cleanupMachine) compactSome(t *rapid.T) {
	m.commit(t)
	m.nowMs += rapid.Int64Range(0, 2000).Draw(t, "wait")
	must(t, compactWith(m.log, rapid.SampledFrom([]int64{1, 3, 100}).Draw(t, "keys"), m.nowMs))
	m.settle()
	var cleanable int64
	stable := m.log.Stable(m.horizon.Committed)
	for _, base := range m.bases() {
		if base <= stable && base > m.start {
			cleanable = base
		}
	}
	if got := m.log.Compacted(); got > m.stable() || got < cleanable && len(m.between(got, cleanable)) > 0 {
		t.Fatalf("compacted up to %d, with %d cleanable and %d committed", got, cleanable, m.horizon.Committed)
	}
}

// compactTwice does all that a marker needs in order to go.
func (m *cleanupMachine) compactTwice(t *rapid.T) {
	m.transact(t)
	m.segment(m.nowMs)
	m.compactSome(t)
	if rapid.IntRange(0, 2).Draw(t, "the follower stays away") < 2 {
		m.followSlowly(t)
	}
	m.nowMs += 1000
	m.compactSome(t)
}

func (m *cleanupMachine) between(from, to int64) []entry {
	return slices.DeleteFunc(scan(m.t, m.log), func(e entry) bool { return e.Offset < from || e.Offset >= to })
}

func (m *cleanupMachine) retention(t *rapid.T) {
	before, config := scan(t, m.log), m.options.Config
	m.retain(m.nowMs)
	start := m.log.Bounds().Start
	if start < m.start || start > max(m.stable(), m.start) || start > m.start && !config.Delete {
		t.Fatalf("the start moved from %d to %d, with %d committed", m.start, start, m.horizon.Committed)
	}
	for _, e := range before {
		tooOld := config.Retention >= 0 && m.nowMs-e.Timestamp > config.Retention.Milliseconds()
		if e.Offset < start && !tooOld && config.RetentionBytes < 0 {
			t.Fatalf("retention removed %+v at %d", e, m.nowMs)
		}
	}
	m.start = start
}

func (m *cleanupMachine) deleteBefore(t *rapid.T) {
	offset := rapid.Int64Range(0, m.horizon.Committed).Draw(t, "offset")
	must(t, m.log.DeleteBefore(offset))
	m.start = max(m.start, offset)
}

func (m *cleanupMachine) truncate(t *rapid.T) {
	end := endOf(m.want) - rapid.Int64Range(0, endOf(m.want)-m.horizon.Committed).Draw(t, "offsets")
	must(t, m.log.Truncate(end))
	m.want = slices.DeleteFunc(m.want, func(b batch.Batch) bool { return b.LastOffset() >= end })
	m.synced = min(m.synced, endOf(m.want))
	m.epoch++
}

func (m *cleanupMachine) powerCut(t *rapid.T) {
	m.rig = m.on(m.killed().PowerCut(rapid.Uint64Range(0, 30).Draw(t, "seed")))
	end := m.log.Bounds().End
	if end < m.synced {
		t.Fatalf("the log ends at %d, and was synced to %d", end, m.synced)
	}
	m.want = slices.DeleteFunc(m.want, func(b batch.Batch) bool { return b.BaseOffset() >= end })
	m.noTransientFiles()
}

// copy has a new follower fetch the whole log.
func (m *cleanupMachine) copy(t *rapid.T) {
	follower := newRig(t, small())
	must(t, follower.log.Reset(m.start))
	for follower.log.Bounds().End < endOf(m.want) {
		o := one(follower.log.Bounds().End)
		o.MaxBytes = 350
		data, _ := read(t, m.log, o)
		if len(data) == 0 {
			t.Fatalf("a reader is stuck at %d", o.Offset)
		}
		_, err := follower.log.Replicate(data, time.Now())
		must(t, err)
	}
	follower = follower.on(follower.killed())
	if !slices.EqualFunc(batchesOf(t, follower.log), batchesOf(t, m.log), func(a, b batch.Batch) bool { return bytes.Equal(a, b) }) {
		t.Fatalf("the follower has other batches")
	}
	m.knowsProducers(t, follower.log)
	m.showsCommitted(t, follower.log)
}

// knowsProducers checks that a log has the sequence of each producer whose last batch lies within its bounds.
func (m *cleanupMachine) knowsProducers(t *rapid.T, l *Log) {
	for id := range int64(2) {
		last := m.lastOf(id)
		if last != nil && last.LastOffset() >= m.start &&
			!slices.ContainsFunc(l.Producers(), func(p Producer) bool { return p.ID == id && p.LastSequence == last.LastSequence() }) {
			t.Fatalf("producer %d is at sequence %d, and the log has %+v", id, last.LastSequence(), l.Producers())
		}
	}
	for id := int64(firstTransactional); id < producers; id++ {
		last, p := m.lastOf(id), producerOf(l, id)
		if last == nil || last.LastOffset() < m.start {
			continue
		}
		marker, ended := last.Marker()
		if p.Epoch != last.ProducerEpoch() || ended != (p.TransactionStart < 0) ||
			ended && p.CoordinatorEpoch != marker.CoordinatorEpoch || !ended && p.LastSequence != last.LastSequence() {
			t.Fatalf("the last batch of %+v is at offset %d", p, last.BaseOffset())
		}
	}
}

func (m *cleanupMachine) check(t *rapid.T) {
	m.settle()
	equal(t, "bounds", m.log.Bounds(), Bounds{m.start, endOf(m.want)})
	agrees(t, m.log, m.want, m.stable())
	m.showsCommitted(t, m.log)
	if len(m.want) > 0 {
		equal(t, "last epoch", m.log.LastEpoch(), m.want[len(m.want)-1].LeaderEpoch())
	}
	m.knowsProducers(t, m.log)
	for id := range int64(2) {
		last := m.lastOf(id)
		if last != nil && last.BaseOffset() >= max(m.start, m.horizon.Committed) {
			equal(t, "a retry's offset", m.append(bytes.Clone(last)).BaseOffset, last.BaseOffset())
		}
	}
}
