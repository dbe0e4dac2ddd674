package log

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/log/internal/manifest"
)

func deleting(retention time.Duration, bytes int64) Config {
	config := small()
	config.Delete, config.Retention, config.RetentionBytes = true, retention, bytes
	return config
}

func TestRetentionRemovesWholeSegments(t *testing.T) {
	for _, c := range []struct {
		config                  Config
		nowMs, committed, start int64
	}{
		{deleting(time.Second, -1), 1040, 13, 0},
		{deleting(time.Second, -1), 1041, 13, 5},
		{deleting(time.Second, -1), 9999, 13, 13},
		{deleting(time.Second, -1), 9999, 12, 10},
		{deleting(time.Second, -1), 9999, 4, 0},
		{deleting(-1, 801), 9999, 13, 0},
		{deleting(-1, 800), 9999, 13, 5},
		{deleting(-1, 0), 0, 13, 13},
		{deleting(-1, -1), 9999, 13, 0},
		{small(), 9999, 13, 0},
	} {
		r := newRig(labelled{t, fmt.Sprintf("%+v", c)}, c.config).fill(13)
		r.replicated().Committed = c.committed
		r.sync()
		r = r.retain(c.nowMs).afterPowerCut()
		equal(r.t, "bounds", r.log.Bounds(), Bounds{c.start, 13})
		equal(r.t, "first file", r.bases()[0], c.start)
		equal(r.t, "size", r.log.Size(), (13-c.start)*plainSize)
	}
}

func TestQuietLogEmptiesAndKeepsItsEndAndProducers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, deleting(time.Hour, -1))
		r.append(plain(-1)) // without a timestamp, its age counts from its write
		time.Sleep(59 * time.Minute)
		equal(t, "bounds", r.log.Bounds(), Bounds{0, 1})
		time.Sleep(7 * time.Minute)
		r.append(from(1, 2, 0, 3))
		time.Sleep(5 * time.Minute)
		equal(t, "deleted", r.dir.CleanerStats().SegmentsDeleted, 2)
		r = r.afterPowerCut()
		equal(t, "bounds", r.log.Bounds(), Bounds{4, 4})
		equal(t, "producer", r.log.Producers()[0], Producer{ID: 1, Epoch: 2, LastSequence: 2, LastTimestamp: 1000, CoordinatorEpoch: -1, TransactionStart: -1})
		equal(t, "a retry is known", r.append(from(1, 2, 0, 3)).Duplicate, true)
		equal(t, "next offset", r.append(from(1, 2, 3, 1)).BaseOffset, 4)
	})
}

func TestDeletedRecordsStayUnreadable(t *testing.T) {
	before := newRig(t, small()).fill(6)
	before.epoch = 2
	before.append(build(nil, 1, 900, 70, 80, 75))
	wantError(t, before.log.DeleteBefore(11), kerr.OffsetOutOfRange)
	must(t, before.log.DeleteBefore(7))
	for _, r := range []*rig{before, before.afterPowerCut(), before.on(remove(before.killed(), folder+manifest.FileName))} {
		equal(t, "bounds", r.log.Bounds(), Bounds{7, 10})
		_, err := r.log.Read(one(6))
		wantError(t, err, kerr.OffsetOutOfRange)
		checkTimes(t, r.log, []Found{{7, 70, 2}, {8, 80, 2}, {9, 75, 2}})
		equal(t, "a deleted epoch", r.log.EndOfEpoch(1), EpochEnd{1, 7})
	}
}

func TestEmptiedLogKnowsTheEpochOfItsLastBatch(t *testing.T) {
	r := newRig(t, deleting(time.Second, -1)).fill(3)
	r.log.BeginEpoch(4)
	equal(t, "bounds", r.retain(9999).log.Bounds(), Bounds{3, 3})
	equal(t, "last epoch", r.log.LastEpoch(), 0)
	r.epoch = 4
	must(t, r.fill(1).log.Truncate(3))
	equal(t, "last epoch after a truncation", r.afterPowerCut().log.LastEpoch(), 0)
}

func TestSegmentBelowTheStartGoesWhateverThePolicy(t *testing.T) {
	r := newRig(t, small()).fill(5)
	must(t, r.log.DeleteBefore(5)) // which leaves the last segment
	equal(t, "first file", r.fill(1).retain(0).bases()[0], 5)
}
