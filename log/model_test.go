package log

import (
	"bytes"
	"flag"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm/klamm/internal/batch"
)

// stride thins out the tests that try every case on one goroutine, where the race detector has little to find and
// takes ten times as long.
var stride = 1

func TestMain(m *testing.M) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		stride = 11
	}
	_ = flag.Set("rapid.checks", strconv.Itoa(100/stride))
	_ = flag.Set("rapid.seed", "1") // the command line overrides these
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// machine drives a log, whose model is the slice rig.want.
type machine struct {
	*rig
	synced int64
}

func TestLogBehavesAsASliceOfBatches(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{rig: newRig(t, drawConfig(t))}
		t.Repeat(map[string]func(*rapid.T){
			"append":      m.appendSome,
			"append more": m.appendSome,
			"retry":       m.retry,
			"read":        m.read,
			"read more":   m.read,
			"new epoch":   func(*rapid.T) { m.epoch++; m.log.BeginEpoch(m.epoch) },
			"sync":        func(*rapid.T) { m.sync(); m.synced = endOf(m.want) },
			"configure":   func(t *rapid.T) { m.options.Config = drawConfig(t); m.log.SetConfig(m.options.Config) },
			"restart":     func(*rapid.T) { m.rig, m.synced = m.on(m.closed()), endOf(m.want) },
			"kill":        func(*rapid.T) { m.rig = m.on(m.killed()) },
			"power cut":   m.powerCut,
			"":            func(t *rapid.T) { equal(t, "end", m.log.Bounds().End, endOf(m.want)) },
		})
		m.holdsAll()
	})
}

func drawConfig(t *rapid.T) Config {
	config := defaults()
	config.SegmentBytes = rapid.SampledFrom([]int{400, 3000, 1 << 30}).Draw(t, "segment.bytes")
	config.SegmentIndexBytes = rapid.SampledFrom([]int{10 << 20, 60, 4}).Draw(t, "segment.index.bytes")
	config.IndexIntervalBytes = rapid.SampledFrom([]int{0, 300, 4096}).Draw(t, "index.interval.bytes")
	config.SegmentAge = rapid.SampledFrom([]time.Duration{time.Hour, 100 * time.Millisecond}).Draw(t, "segment.ms")
	return config
}

func (m *machine) of(producer int64) []batch.Batch {
	return slices.DeleteFunc(slices.Clone(m.want), func(b batch.Batch) bool { return b.ProducerID() != producer })
}

func (m *machine) appendSome(t *rapid.T) {
	for range rapid.IntRange(1, 20).Draw(t, "batches") {
		var producer *batch.Producer
		if id := rapid.Int64Range(-1, 1).Draw(t, "producer"); id >= 0 {
			producer = &batch.Producer{ID: id}
			if earlier := m.of(id); len(earlier) > 0 {
				producer.Sequence = earlier[len(earlier)-1].LastSequence() + 1
			}
		}
		end := endOf(m.want)
		timestamps := rapid.SliceOfN(rapid.Int64Range(end-1, end+50), 1, 4).Draw(t, "timestamps")
		appended := m.append(build(producer, rapid.IntRange(0, 60).Draw(t, "size"), timestamps...))
		equal(t, "base offset", appended.BaseOffset, end)
		m.settle()
	}
}

func (m *machine) retry(t *rapid.T) {
	earlier := m.of(rapid.Int64Range(0, 1).Draw(t, "producer"))
	for _, b := range earlier[max(len(earlier)-5, 0):] {
		want := Appended{BaseOffset: b.BaseOffset(), End: b.LastOffset() + 1, Timestamp: b.MaxTimestamp(), Duplicate: true}
		equal(t, "retry", m.append(bytes.Clone(b)), want)
	}
}

func (m *machine) read(t *rapid.T) {
	end := endOf(m.want)
	o := ReadOptions{
		Offset:     rapid.Int64Range(0, end).Draw(t, "offset"),
		Limit:      end + 1 - rapid.Int64Range(0, end+1).Draw(t, "limit below end"),
		MaxBytes:   rapid.IntRange(0, 2000).Draw(t, "max bytes"),
		AtLeastOne: rapid.Bool().Draw(t, "at least one"),
	}
	bases := m.bases()
	var want []byte
	var first, below, segmentEnd int
	for _, b := range m.want {
		if b.LastOffset() < o.Offset || b.LastOffset() >= o.Limit {
			continue
		}
		if first == 0 {
			first = len(b)
		} else if segmentEnd == 0 && slices.Contains(bases, b.BaseOffset()) {
			segmentEnd = below
		}
		want, below = append(want, b...), below+len(b)
	}
	if segmentEnd > 0 {
		want = want[:segmentEnd]
	}
	switch {
	case o.MaxBytes >= first:
		want = want[:min(len(want), o.MaxBytes)]
	case o.AtLeastOne:
		want = want[:first]
	default:
		want = nil
	}
	got, more := read(t, m.log, o)
	if !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes, want %d others", len(got), len(want))
	}
	// A limit lies between batches, or More may count the part of a batch that is below it.
	if !slices.ContainsFunc(m.want, func(b batch.Batch) bool { return b.BaseOffset() < o.Limit && o.Limit <= b.LastOffset() }) {
		equal(t, "more", more, len(want) < below)
	}
}

func (m *machine) powerCut(t *rapid.T) {
	m.rig = m.on(m.killed().PowerCut(rapid.Uint64Range(0, 30).Draw(t, "seed")))
	end := m.log.Bounds().End
	if end < m.synced {
		t.Fatalf("the log ends at %d, and was synced to %d", end, m.synced)
	}
	m.want = slices.DeleteFunc(m.want, func(b batch.Batch) bool { return b.BaseOffset() >= end })
	m.holdsAll()
}
