package log

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/producer"
)

func (r *rig) refuses(b batch.Batch, code *kerr.Error) {
	r.t.Helper()
	_, err := r.try(b)
	wantError(r.t, err, code)
	equal(r.t, "end", r.log.Bounds().End, endOf(r.want))
}

func TestRetryOfTheLastFiveBatchesGetsItsOriginalOffset(t *testing.T) {
	for name, interrupt := range map[string]func(*rig) *rig{
		"nothing":   func(r *rig) *rig { return r },
		"rolls":     func(r *rig) *rig { return r.fill(11) },
		"restart":   func(r *rig) *rig { return r.on(r.closed()) },
		"kill":      func(r *rig) *rig { return r.on(r.killed()) },
		"power cut": func(r *rig) *rig { return r.on(r.fill(11).fs.PowerCut(0)) },
	} {
		r := newRig(labelled{t, name}, small()).fill(1)
		for i := range int32(6) {
			r.append(from(7, 2, 2*i, 2))
		}
		r = interrupt(r)
		end := r.log.Bounds().End
		for i := int64(1); i < 6; i++ {
			equal(r.t, "retry", r.append(from(7, 2, 2*int32(i), 2)), Appended{BaseOffset: 1 + 2*i, End: 3 + 2*i, Timestamp: 1000, Duplicate: true})
		}
		_, err := r.try(from(7, 2, 0, 2))
		wantError(r.t, err, kerr.OutOfOrderSequenceNumber)
		equal(r.t, "next batch", r.append(from(7, 2, 12, 1)).BaseOffset, end)
	}
}

func TestRetryOfAnOldLeadersLastBatchesIsKnownBehindTheNextLeaders(t *testing.T) {
	for name, interrupt := range map[string]func(*rig) *rig{
		"nothing":    func(r *rig) *rig { return r },
		"restart":    func(r *rig) *rig { return r.on(r.closed()) },
		"kill":       func(r *rig) *rig { return r.on(r.killed()) },
		"truncation": func(r *rig) *rig { return r.truncate(r.log.Bounds().End - 1) },
	} {
		const each, leaders = 8, 5
		r := newRig(labelled{t, name}, small())
		for i := range int32(each*leaders + 1) {
			r.epoch = min(i/each, leaders-1)
			r.append(from(7, 0, i, 1))
		}
		r = interrupt(r)
		r.epoch = leaders
		for i := range int32(each * (leaders - 1)) {
			if i/each == 0 || i%each < each-5 { // four leaders ago, or answered before its leader's last five were sent
				r.refuses(from(7, 0, i, 1), kerr.OutOfOrderSequenceNumber)
				continue
			}
			equal(r.t, "retry", r.append(from(7, 0, i, 1)), Appended{BaseOffset: int64(i), End: int64(i) + 1, Timestamp: 1000, Duplicate: true})
		}
	}
}

func TestOvertakenBatchThatATruncationCutIsNoDuplicate(t *testing.T) {
	r := newRig(t, small())
	for i := range int32(12) {
		r.epoch = i / 6
		r.append(from(7, 0, i, 1))
	}
	r.truncate(3)
	r.refuses(from(7, 0, 4, 1), kerr.OutOfOrderSequenceNumber)
	equal(t, "retry", r.append(from(7, 0, 3, 1)), Appended{BaseOffset: 3, End: 4, Timestamp: 1000})
}

func TestDuplicateWaitsForTheSyncOfItsOriginal(t *testing.T) {
	config := defaults()
	config.FlushMessages = 1
	r := newRig(t, config)
	r.append(from(7, 0, 0, 1))
	equal(t, "sync needed", r.append(from(7, 0, 0, 1)).NeedsSync, true)
	r = r.on(r.killed())
	equal(t, "sync needed after a kill", r.append(from(7, 0, 0, 1)).NeedsSync, true)
	r.sync()
	equal(t, "sync needed after one", r.append(from(7, 0, 0, 1)).NeedsSync, false)
}

func TestSequencesAreGaplessAndEpochsOnlyRise(t *testing.T) {
	r := newRig(t, defaults())
	r.append(from(7, 1, 0, 3))
	r.refuses(from(7, 1, 4, 1), kerr.OutOfOrderSequenceNumber)
	r.refuses(from(7, 1, 2, 1), kerr.OutOfOrderSequenceNumber) // part of a stored batch
	r.refuses(from(7, 0, 3, 1), kerr.InvalidProducerEpoch)
	r.refuses(from(7, 2, 3, 1), kerr.OutOfOrderSequenceNumber)
	equal(t, "offset in a new epoch", r.append(from(7, 2, 0, 3)).BaseOffset, 3)
	r = r.on(r.closed())
	r.refuses(from(7, 1, 0, 3), kerr.InvalidProducerEpoch)
	r.append(from(7, math.MaxInt16, 0, 1))
}

func TestSequencesWrap(t *testing.T) {
	r := newRig(t, defaults())
	r.append(from(1, 0, math.MaxInt32, 1))
	r.append(from(1, 0, 0, 1))
	r.append(from(2, 0, math.MaxInt32-1, 4))
	r = r.on(r.closed())
	equal(t, "retry across the wrap", r.append(from(2, 0, math.MaxInt32-1, 4)).BaseOffset, 2)
	r.refuses(from(2, 0, 0, 1), kerr.OutOfOrderSequenceNumber)
	r.append(from(2, 0, 2, 1))
}

func TestUnknownProducerMayStartAnywhere(t *testing.T) {
	r := newRig(t, defaults())
	equal(t, "offset in an empty log", r.append(from(1, 0, 5, 1)).BaseOffset, 0)
	equal(t, "offset in another", r.append(from(2, 3, 5, 1)).BaseOffset, 1)
}

func TestFirstBatchThatFailedCannotBeOvertaken(t *testing.T) {
	r := newRig(t, defaults())
	options := AppendOptions{FirstBatchFailed: true}
	_, err := r.log.Append(from(7, 0, 1, 1), options)
	wantError(t, err, kerr.OutOfOrderSequenceNumber)
	for sequence := range int32(2) {
		_, err = r.log.Append(from(7, 0, sequence, 1), options)
		must(t, err)
	}
}

func TestProducersExpireByTheBrokersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaults())
		r.append(from(1, 0, 0, 1)) // stamped in 1970
		r.append(from(2, 0, 0, 1))
		time.Sleep(23 * time.Hour)
		equal(t, "known after 23 hours", r.append(from(1, 0, 0, 1)).Duplicate, true)
		r.append(from(2, 0, 1, 1))
		r = r.on(r.closed())
		time.Sleep(2 * time.Hour)
		equal(t, "idle one known after 25 hours", r.append(from(1, 0, 0, 1)).Duplicate, false)
		equal(t, "busy one known after 25 hours", r.append(from(2, 0, 0, 1)).Duplicate, true)
	})
}

func TestBatchLostInAPowerCutIsNoDuplicate(t *testing.T) {
	before := newRig(t, defaults())
	before.append(from(7, 0, 0, 1))
	before.sync()
	before.append(from(7, 0, 1, 1))
	r := before.on(before.fs.PowerCut(0))
	r.holds(1)
	equal(t, "retry", r.append(from(7, 0, 1, 1)), Appended{BaseOffset: 1, End: 2, Timestamp: 1000})
}

func TestLogsShareALimitOnProducersBeyondWhatEachIsAssured(t *testing.T) {
	r := newRig(t, defaults())
	r.dir.maxProducers = 500
	other, err := r.dir.Open(Options{Topic: "other", TopicID: uuid.UUID{2}, Config: defaults()})
	must(t, err)
	fill := func(l *Log, first, to int64) {
		for id := first; id < to; id++ {
			_, err := l.Append(from(id, 0, 0, 1), AppendOptions{})
			must(t, err)
		}
	}
	fill(r.log, 0, producer.Assured+500)
	fill(other, 0, producer.Assured)
	equal(t, "warnings at the limit", len(r.logged.with("too many producers")), 0)

	fill(other, producer.Assured, producer.Assured+1)
	equal(t, "warnings beyond it", len(r.logged.with("klamm.producers.max=500")), 1)
	equal(t, "producers of the log that stood still", r.log.producers.Len(), producer.Assured+500)
	for id, want := range map[int64]bool{producer.Assured: true, 100: true, 99: false} {
		appended, err := other.Append(from(id, 0, 0, 1), AppendOptions{})
		must(t, err)
		equal(t, fmt.Sprint("producer ", id, " is known"), appended.Duplicate, want)
	}

	must(t, r.dir.Close())
	equal(t, "counted once the logs are closed", r.dir.producers.Load(), 0)
	equal(t, "counted after a start", r.on(r.fs).dir.producers.Load(), 500)
}
