package log

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/manifest"
)

func scanAll(l *Log) error {
	for _, err := range l.Batches(0) {
		if err != nil {
			return err
		}
	}
	return nil
}

// isOffline checks that every call fails, that one line says where, and that no byte changes up to the broker's end.
func (r *rig) isOffline(files map[string][]byte, where string) {
	r.t.Helper()
	_, appendErr := r.try(plain(0))
	_, readErr := r.log.Read(one(0))
	_, timeErr := r.log.OffsetForTime(0)
	_, maxErr := r.log.MaxTimestamp()
	for _, err := range []error{appendErr, readErr, timeErr, maxErr, scanAll(r.log), r.log.Err(), r.log.ReadErr()} {
		wantError(r.t, err, kerr.KafkaStorageError)
	}
	if logged := r.logged.with("ERROR"); len(logged) != 1 || !strings.Contains(logged[0], where) {
		r.t.Fatalf("want one line with %q, got %q", where, logged)
	}

	other, err := r.dir.Open(Options{Topic: "other", Config: small()})
	must(r.t, err)
	_, err = other.Append(plain(0), AppendOptions{})
	must(r.t, err)
	if !sameFiles(filesUnder(r.closed(), folder), files) {
		r.t.Fatalf("the damaged log's files changed")
	}
}

func place(base int64, position, offset int) string {
	return fmt.Sprintf("file=%s position=%d offset=%d", file(base, ".log"), position, offset)
}

func TestLossOfSyncedFilesTakesTheLogOfflineAtTheStart(t *testing.T) {
	before := newRig(t, small()).fill(13)
	clean := before.closed()
	crashed := func() *disktest.FS { return remove(clean.Kill(), "data/"+cleanFile) }
	for _, c := range []struct {
		name, where string
		fs          *disktest.FS
	}{
		{"first segment missing", place(0, 0, 0), remove(crashed(), file(0, ".log"))},
		{"middle segment missing", place(5, 0, 5), remove(crashed(), file(5, ".log"))},
		{"last segment missing", place(10, 0, 10), remove(crashed(), file(10, ".log"))},
		{"middle segment short", place(5, 400, 5), edit(crashed(), file(5, ".log"), shorten(400))},
		{"last segment short", place(10, 299, 10), edit(crashed(), file(10, ".log"), shorten(299))},
		{"folder missing", "file=data/orders-0 ", remove(crashed(), folder)},
		{"short, and no manifest", place(10, 200, 12), edit(remove(crashed(), folder+manifest.FileName), file(10, ".log"), shorten(200))},
		{"bad byte, and no manifest", place(5, 100, 6), edit(remove(crashed(), folder+manifest.FileName), file(5, ".log"), flip(170, 1))},
		{"no topic id", checkpoint.TopicIDFile, remove(crashed(), folder+manifest.FileName, folder+checkpoint.TopicIDFile)},
		{"grown since a clean stop", place(10, 300, 13), edit(clean.Kill(), file(10, ".log"), func(b []byte) []byte { return append(b, 1) })},
	} {
		before.t = labelled{t, c.name}
		files := filesUnder(c.fs, folder)
		before.on(c.fs).isOffline(files, c.where)
	}
}

func TestDamageBelowTheRecoveryPointIsNoTornTail(t *testing.T) {
	before := withTail(t)
	before.sync()
	must(t, before.dir.tidy())
	fs := edit(before.killed(), file(0, ".log"), flip(470, 1))
	files := filesUnder(fs, folder)
	before.on(fs).isOffline(files, place(0, 400, 4))
}

func TestDamageFoundByAnyScanTakesTheLogOffline(t *testing.T) {
	config := small()
	config.IndexIntervalBytes = 4096
	before := newRig(t, config).fill(13)
	clean := before.closed()
	fetch := func(offset int64) func(*Log) error {
		return func(l *Log) error {
			slice, err := l.Read(ReadOptions{Offset: offset, Limit: math.MaxInt64, MaxBytes: 1000})
			if err != nil {
				return err
			}
			defer slice.Records.Release()
			return slice.Records.ReadInto(make([]byte, slice.Records.Len()))
		}
	}
	byTime := func(l *Log) error {
		_, err := l.OffsetForTime(70)
		return err
	}
	const second = plainSize // the batch of offset 6
	for _, c := range []struct {
		name, where string
		change      func([]byte) []byte
		scan        func(*Log) error
	}{
		{"replay of a changed value", place(5, 100, 6), flip(second+80, 1), scanAll},
		{"search past a changed timestamp", place(5, 100, 6), flip(second+42, 1), byTime},
		{"fetch past a changed length", place(5, 100, 6), flip(second+9, 1), fetch(8)},
		{"fetch of a raised offset", place(5, 100, 6), flip(second+7, 1), fetch(6)},
		{"fetch of a lowered offset", place(5, 100, 6), flip(second+7, 2), fetch(6)},
		{"fetch of a changed magic", place(5, 100, 6), flip(second+16, 1), fetch(6)},
		{"fetch from a shortened file", place(5, 0, 5), shorten(450), fetch(5)},
	} {
		before.t = labelled{t, c.name}
		r := before.on(clean.Kill())
		files := filesUnder(edit(r.fs, file(5, ".log"), c.change), folder)
		wantError(r.t, c.scan(r.log), kerr.KafkaStorageError)
		r.isOffline(files, c.where)
	}
}

func TestRangeThatCannotBeReadTakesTheLogOffline(t *testing.T) {
	r := withTail(t)
	slice, err := r.log.Read(one(4))
	must(t, err)
	defer slice.Records.Release()
	files := filesUnder(edit(r.fs, file(0, ".log"), shorten(450)), folder)
	if slice.Records.ReadInto(make([]byte, plainSize)) == nil {
		t.Fatal("read bytes that are gone")
	}
	r.isOffline(files, place(0, 400, 0))
}

// The steps are those of docs/storage.md.
func TestOperatorCanGiveUpWhatFollowsTheDamage(t *testing.T) {
	before := newRig(t, small()).fill(13)
	fs := edit(before.closed(), file(5, ".log"), shorten(250))
	remove(fs, folder+manifest.FileName, "data/"+checkpoint.RecoveryPointsFile, "data/"+cleanFile)
	r := before.on(fs)
	r.holds(7)
	r.fill(1).holdsAll()
}

func TestOperatorCanEmptyADamagedPartition(t *testing.T) {
	before := withTail(t)
	r := before.on(remove(before.closed(), folder, "data/"+checkpoint.RecoveryPointsFile))
	r.holds(0)
	r.fill(1).holdsAll()
}

func TestDamagedLogCanBeDeleted(t *testing.T) {
	for _, lost := range []string{file(0, ".log"), folder} {
		before := withTail(t)
		r := before.on(remove(before.closed(), lost))
		must(t, r.dir.Delete(r.log))
		r.options.TopicID[0]++
		r = r.on(r.killed())
		r.holds(0)
		equal(t, "files left", len(filesUnder(r.fs, "data/orders")), 0)
	}
}

func TestReplayFindsAChangeToAnyByteOfABatch(t *testing.T) {
	before := newRig(t, small()).fill(13)
	clean := before.closed()
	for at := range plainSize {
		before.t = labelled{t, fmt.Sprint("byte ", at)}
		r := before.on(edit(clean.Kill(), file(5, ".log"), flip(plainSize+at, 1)))
		wantError(r.t, scanAll(r.log), kerr.KafkaStorageError)
	}
}

func TestVerifiedReadFindsAChangeToAnyByteOfABatch(t *testing.T) {
	before := newRig(t, small()).fill(13)
	clean := before.closed()
	verified := ReadOptions{Offset: 5, Limit: math.MaxInt64, MaxBytes: 2 * plainSize, Verify: true}
	data, _ := read(t, before.on(clean.Kill()).log, verified)
	equal(t, "bytes of a sound log", len(data), 2*plainSize)
	for at := range plainSize {
		before.t = labelled{t, fmt.Sprint("byte ", at)}
		r := before.on(edit(clean.Kill(), file(5, ".log"), flip(plainSize+at, 1)))
		_, err := r.log.Read(verified)
		wantError(r.t, err, kerr.KafkaStorageError)
		equal(r.t, "damaged", r.log.Damaged(), true)
	}
}
