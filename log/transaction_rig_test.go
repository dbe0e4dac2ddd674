package log

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/klamm/klamm/internal/batch"
)

// transactional builds a producer's batch from words for keyed.
func transactional(p batch.Producer, timestamp int64, words string) batch.Batch {
	b := keyed(&p, timestamp, words)
	b[22] |= 0x10
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

// producer returns what the log knows of a producer, or what it would of a new one.
func (r *rig) producer(id int64) Producer { return producerOf(r.log, id) }

func producerOf(l *Log, id int64) Producer {
	for _, p := range l.Producers() {
		if p.ID == id {
			return p
		}
	}
	return Producer{ID: id, LastSequence: -1, CoordinatorEpoch: -1, TransactionStart: -1}
}

func (r *rig) guard(id int64) Guard {
	g, _ := r.log.Guard(id, 0)
	return g
}

// send appends a producer's next batch within its transaction.
func (r *rig) send(id int64, words string) *rig {
	r.t.Helper()
	return r.sendAt(id, 0, words)
}

func (r *rig) sendAt(id, timestamp int64, words string) *rig {
	r.t.Helper()
	p := r.producer(id)
	b := transactional(batch.Producer{ID: id, Epoch: p.Epoch, Sequence: p.LastSequence + 1}, timestamp, words)
	_, err := r.tryWith(b, AppendOptions{Guard: r.guard(id)})
	must(r.t, err)
	r.settle()
	return r
}

func (r *rig) mark(m batch.Marker, o AppendOptions) error {
	if o.LeaderEpoch = r.epoch; o.Now.IsZero() {
		o.Now = time.UnixMilli(0)
	}
	appended, err := r.log.AppendMarker(m, o)
	if err == nil {
		r.want = append(r.want, at(appended.BaseOffset, r.epoch, m.Build(o.Now.UnixMilli())))
	}
	r.settle()
	return err
}

func (r *rig) end(id int64, commit bool) *rig {
	r.t.Helper()
	p := r.producer(id)
	must(r.t, r.mark(batch.Marker{ProducerID: id, ProducerEpoch: p.Epoch, Commit: commit, CoordinatorEpoch: max(p.CoordinatorEpoch, 0)}, AppendOptions{}))
	return r
}

func (r *rig) commits(id int64) *rig { return r.end(id, true) }
func (r *rig) aborts(id int64) *rig  { return r.end(id, false) }

// fate is how a batch's transaction ends: at math.MaxInt64 if it is open, and at the batch itself without one.
type fate struct {
	marker int64
	void   bool // the batch is aborted, or a marker
}

// fatesOf maps each offset to the fate of its batch.
func fatesOf(sent []batch.Batch) map[int64]fate {
	fates, next := map[int64]fate{}, map[int64]fate{}
	for _, b := range slices.Backward(sent) {
		f := fate{marker: b.LastOffset()}
		if m, ok := b.Marker(); ok {
			next[m.ProducerID], f.void = fate{b.LastOffset(), !m.Commit}, true
		} else if ended, ok := next[b.ProducerID()]; ok && b.Transactional() {
			f = ended
		} else if b.Transactional() {
			f.marker = math.MaxInt64
		}
		for offset := b.BaseOffset(); offset <= b.LastOffset(); offset++ {
			fates[offset] = f
		}
	}
	return fates
}

// stableOf is the last stable offset of the batches that reach start.
func stableOf(sent []batch.Batch, start, highWatermark int64) int64 {
	fates := fatesOf(sent)
	for _, b := range sent {
		if b.Transactional() && !b.Control() && b.LastOffset() >= start && fates[b.BaseOffset()].marker >= highWatermark {
			return min(b.BaseOffset(), highWatermark)
		}
	}
	return highWatermark
}

// fetchCommitted does what a read_committed client does with one fetch. It reports for each whole batch whether the
// client shows it.
func fetchCommitted(t tester, l *Log, o ReadOptions) (batches []batch.Batch, shown []bool, aborted []Aborted) {
	t.Helper()
	o.WithAborted, o.AtLeastOne = true, true
	slice, err := l.Read(o)
	must(t, err)
	defer slice.Records.Release()
	data := make([]byte, slice.Records.Len())
	must(t, slice.Records.ReadInto(data))

	starts := map[int64][]int64{} // as listed, since some clients do not sort them
	for _, a := range slice.Aborted {
		starts[a.ProducerID] = append(starts[a.ProducerID], a.FirstOffset)
	}
	for b := range batch.All(data) {
		id := b.ProducerID()
		skipping := b.Transactional() && len(starts[id]) > 0 && starts[id][0] <= b.LastOffset()
		if m, ok := b.Marker(); ok && !m.Commit && skipping {
			starts[id] = starts[id][1:]
		}
		batches, shown = append(batches, b), append(shown, !skipping && !b.Control())
	}
	return batches, shown, slice.Aborted
}

// readsCommitted fetches from each batch below the stable offset, in two sizes. The client must show exactly the batches
// that sent commits, and be told of no transaction that starts after them.
func readsCommitted(t tester, l *Log, sent []batch.Batch, stable int64) {
	t.Helper()
	fates := fatesOf(sent)
	for offset := l.Bounds().Start; offset < stable; {
		var batches []batch.Batch
		for _, maxBytes := range []int{250, 1 << 20} {
			var shown []bool
			var aborted []Aborted
			if batches, shown, aborted = fetchCommitted(t, l, ReadOptions{Offset: offset, Limit: stable, MaxBytes: maxBytes}); len(batches) == 0 {
				return
			}
			for i, b := range batches {
				if f := fates[b.BaseOffset()]; shown[i] == f.void || f.marker == math.MaxInt64 {
					t.Fatalf("a fetch at %d with %v: the batch at %d has the fate %+v, and shown is %t", offset, aborted, b.BaseOffset(), f, shown[i])
				}
			}
			for _, a := range aborted {
				if a.FirstOffset >= endOf(batches) && a.FirstOffset >= nextAfter(t, l, batches) {
					t.Fatalf("a fetch of %d to %d lists %+v", offset, endOf(batches), a)
				}
			}
		}
		offset = batches[0].LastOffset() + 1
	}
}

// nextAfter returns where the log's next batch starts, which is later than the end of these if there is a gap.
func nextAfter(t tester, l *Log, batches []batch.Batch) int64 {
	t.Helper()
	if next, _ := read(t, l, one(endOf(batches))); len(next) > 0 {
		return batch.Batch(next).BaseOffset()
	}
	return l.Bounds().End
}

// readsCommitted checks the log as if every record were replicated.
func (r *rig) readsCommitted() *rig {
	r.t.Helper()
	bounds := r.log.Bounds()
	stable := r.log.Stable(bounds.End)
	equal(r.t, "stable offset", stable, max(stableOf(r.want, 0, bounds.End), bounds.Start))
	readsCommitted(r.t, r.log, r.want, stable)
	return r
}

// copied returns a new follower that has fetched the whole log.
func (r *rig) copied() *rig {
	r.t.Helper()
	follower := newRig(r.t, small())
	_, err := follower.replicate(batchesOf(r.t, r.log)...)
	must(r.t, err)
	follower.want, follower.epoch = slices.Clone(r.want), r.epoch
	follower.settle()
	return follower
}

// shape has a letter for each batch: c and a for markers, e for an empty batch and r for one with records.
func (r *rig) shape() string {
	var shape bytes.Buffer
	for _, b := range batchesOf(r.t, r.log) {
		switch m, marker := b.Marker(); {
		case marker && m.Commit:
			shape.WriteByte('c')
		case marker:
			shape.WriteByte('a')
		case b.RecordCount() == 0:
			shape.WriteByte('e')
		default:
			shape.WriteByte('r')
		}
	}
	return shape.String()
}
