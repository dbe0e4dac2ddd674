package log

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/log/internal/keymap"
	"github.com/klamm/klamm/log/internal/segment"
)

// entry is a record. The value "" stands for null.
type entry struct {
	Found
	key, value string
}

// keyed builds a batch from words: "k=v" is a value and "k" a tombstone.
func keyed(producer *batch.Producer, timestamp int64, words string) batch.Batch {
	b := batch.Builder{Producer: producer}
	for word := range strings.FieldsSeq(words) {
		if key, value, ok := strings.Cut(word, "="); ok {
			b.Add(timestamp, []byte(key), []byte(value))
		} else {
			b.Add(timestamp, []byte(key), nil)
		}
	}
	return b.Build()
}

func entriesOf(t tester, from int64, batches ...batch.Batch) (entries []entry) {
	t.Helper()
	for _, b := range batches {
		must(t, b.Walk(func(r batch.Record) bool {
			if r.Offset >= from {
				entries = append(entries, entry{Found{r.Offset, r.Timestamp, b.LeaderEpoch()}, string(r.Key), string(r.Value)})
			}
			return true
		}))
	}
	return entries
}

func batchesOf(t tester, l *Log) (batches []batch.Batch) {
	t.Helper()
	for b, err := range l.Batches(l.Bounds().Start) {
		must(t, err)
		batches = append(batches, bytes.Clone(b))
	}
	return batches
}

// scan returns the log's records, having checked that fetches and searches by time agree with them.
func scan(t tester, l *Log) []entry {
	t.Helper()
	bounds, batches := l.Bounds(), batchesOf(t, l)
	rest := batches
	for offset := bounds.Start; len(rest) > 0; rest = rest[1:] {
		if got, _ := read(t, l, one(offset)); !bytes.Equal(got, rest[0]) {
			t.Fatalf("a read at offset %d did not give the batch at %d", offset, rest[0].BaseOffset())
		}
		equal(t, "epoch", l.EpochAt(rest[0].LastOffset()), rest[0].LeaderEpoch())
		offset = rest[0].LastOffset() + 1
	}
	entries := entriesOf(t, bounds.Start, batches...)
	var times []Found
	for _, e := range entries {
		times = append(times, e.Found)
	}
	checkTimes(t, l, times)
	return entries
}

// agrees checks a log against the batches that it was given. Within its bounds it must have their records and no
// others, except that it may lack one that is overwritten below cleanable, or a tombstone that has nothing to delete.
// It may also lack markers and aborted records there, which overwrite nothing.
func agrees(t tester, l *Log, sent []batch.Batch, cleanable int64) {
	t.Helper()
	bounds, got := l.Bounds(), scan(t, l)
	want := slices.DeleteFunc(entriesOf(t, bounds.Start, sent...), func(e entry) bool { return e.Offset >= bounds.End })
	compacted, fates := l.Compacted(), fatesOf(sent)
	void := func(e entry) bool { return fates[e.Offset].void && e.Offset < cleanable }
	for _, e := range got {
		if f := fates[e.Offset]; f.void && f.marker > e.Offset && e.Offset < compacted {
			t.Fatalf("record %+v was aborted, and is left below %d", e, compacted)
		}
	}
	want, got = slices.DeleteFunc(want, void), slices.DeleteFunc(got, void)
	latest, present := map[string]int64{}, map[string]int64{}
	for _, e := range want {
		if e.Offset < cleanable {
			latest[e.key] = e.Offset
		}
	}
	for _, e := range want {
		_, older := present[e.key]
		switch {
		case len(got) > 0 && got[0] == e:
			if older && e.Offset < compacted {
				t.Fatalf("key %q occurs twice below %d", e.key, compacted)
			}
			got, present[e.key] = got[1:], e.Offset
		case e.Offset < latest[e.key] && (e.value != "" || !older || e.Offset >= compacted):
		case e.Offset < cleanable && e.value == "" && !older:
		default:
			t.Fatalf("record %+v is missing", e)
		}
	}
	if len(got) > 0 {
		t.Fatalf("record %+v was never sent", got[0])
	}
}

// text is the log's records as words for keyed, each after its offset.
func (r *rig) text() string {
	r.t.Helper()
	var words []string
	for _, e := range scan(r.t, r.log) {
		words = append(words, strings.TrimSuffix(strconv.FormatInt(e.Offset, 10)+":"+e.key+"="+e.value, "="))
	}
	return strings.Join(words, " ")
}

func compacting() Config {
	config := small()
	config.Compact = true
	return config
}

// segment appends a batch for each string of words, and rolls.
func (r *rig) segment(timestamp int64, batches ...string) *rig {
	r.t.Helper()
	for _, words := range batches {
		r.append(keyed(nil, timestamp, words))
	}
	r.log.mu.Lock()
	err := r.log.roll(r.log.end, timestamp)
	r.log.mu.Unlock()
	must(r.t, err)
	r.settle()
	return r
}

// compactWith compacts with a key map of about so many keys.
func compactWith(l *Log, keys, nowMs int64) error {
	m := keymap.New(24 * (keys + 1))
	return l.compact(context.Background(), func() *keymap.Map { return m }, time.UnixMilli(nowMs))
}

func (r *rig) compact(nowMs int64) *rig {
	r.t.Helper()
	must(r.t, compactWith(r.log, 1000, nowMs))
	r.settle()
	return r
}

func (r *rig) retain(nowMs int64) *rig {
	r.t.Helper()
	must(r.t, r.log.applyRetention(time.UnixMilli(nowMs)))
	r.settle()
	return r
}

func (r *rig) configure(change func(*Config)) *rig {
	change(&r.options.Config)
	r.log.SetConfig(r.options.Config)
	return r
}

// replicated gives the log, also after restarts, a horizon that the test can move.
func (r *rig) replicated() *Horizon {
	h := &Horizon{Committed: math.MaxInt64, CompactedEverywhere: math.MaxInt64}
	r.options.Horizon = func() Horizon { return *h }
	r.log.horizon = r.options.Horizon
	return h
}

func (r *rig) afterPowerCut() *rig {
	r.t.Helper()
	return r.on(r.killed().PowerCut(0))
}

func (r *rig) noTransientFiles() {
	r.t.Helper()
	r.settle()
	for path := range r.fs.Files() {
		if segment.Transient(path) {
			r.t.Fatalf("%s was left behind", path)
		}
	}
}
