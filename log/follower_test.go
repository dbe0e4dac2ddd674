package log

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func at(offset int64, epoch int32, b batch.Batch) batch.Batch {
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(epoch)
	return b
}

func (r *rig) replicate(batches ...batch.Batch) (Appended, error) {
	return r.log.Replicate(slices.Concat(batches...), time.Now())
}

func (r *rig) follow(batches ...batch.Batch) Appended {
	r.t.Helper()
	appended, err := r.replicate(batches...)
	must(r.t, err)
	r.want = append(r.want, batches...)
	return appended
}

func TestReplicatedBatchesShareAWriteAndSkipSequenceChecks(t *testing.T) {
	r := newRig(t, defaults()).configure(func(c *Config) { c.FlushMessages = 1 })
	r.log.BeginEpoch(8) // as a leader that wrote nothing
	equal(t, "last epoch", r.log.LastEpoch(), -1)
	calls := record(r.fs)
	r.want = []batch.Batch{at(0, 2, from(1, 0, 5, 2)), at(2, 2, from(1, 0, 90, 1)), at(3, 2, plain(7))}
	appended, err := r.replicate(append(r.want, at(4, 2, plain(0))[:80])...)
	must(t, err)
	equal(t, "appended", appended, Appended{End: 4, Timestamp: 1000, NeedsSync: true})
	writes, _ := count(calls(), disktest.Write, ".log")
	equal(t, "writes", writes, 1)
	r = r.on(r.killed())
	r.holdsAll()
	equal(t, "last epoch", r.log.LastEpoch(), 2)
	equal(t, "last sequence", r.log.Producers()[0].LastSequence, 90)
}

func TestReplicateStopsAtAnUnsoundBatch(t *testing.T) {
	for name, bad := range map[string]batch.Batch{
		"CRC":    flip(80, 1)(at(2, 3, plain(0))),
		"magic":  flip(16, 3)(at(2, 3, plain(0))),
		"length": flip(11, 0x50)(at(2, 3, plain(0))),
		"offset": at(1, 3, from(1, 0, 0, 3)),
		"epoch":  at(2, 2, plain(0)),
	} {
		r := newRig(labelled{t, name}, small())
		r.want = []batch.Batch{at(0, 3, from(1, 0, 0, 2))}
		for _, batches := range [][]batch.Batch{{r.want[0], bad}, {bad}} {
			appended, err := r.replicate(batches...)
			wantError(r.t, err, kerr.CorruptMessage)
			equal(r.t, "end", appended.End, 2)
			r.holdsAll()
		}
	}
}

func TestReplicatedGapsSurviveAndAChangedOffsetIsStillCaught(t *testing.T) {
	r := newRig(t, small())
	r.follow(at(1<<32, 0, plain(1)), at(1<<32+9, 1, plain(2)), at(1<<34, 1, plain(3)))
	r.afterPowerCut().holdsAll()
	r.follow(at(1<<34+1, 1, plain(4)))
	r.on(r.killed()).holdsAll()
	r.on(edit(r.killed(), file(1<<34, ".log"), flip(plainSize+7, 8))).holds(3)
}

func TestEmptyFollowerStartsOverAtABatchThatSpansItsEnd(t *testing.T) {
	r := newRig(t, small()).fill(3)
	must(t, r.log.Reset(12))
	equal(t, "last epoch", r.afterPowerCut().log.LastEpoch(), -1)
	r.follow(at(10, 4, keyed(nil, 0, "a=1 b=1 c=1")))
	equal(t, "records", r.on(r.killed()).text(), "10:a=1 11:b=1 12:c=1")
}

func TestTruncationRewindsEverythingTogether(t *testing.T) {
	for end := range int64(20) {
		r, fresh := newRig(labelled{t, fmt.Sprint("end ", end)}, small()), newRig(t, small())
		for i := range int32(20) {
			r.epoch, fresh.epoch = i/3, i/3
			b := from(int64(i%2), int16(i/16), i%16/2, 1)
			if r.append(b); int64(i) < end {
				fresh.append(bytes.Clone(b))
			}
		}
		r = r.on(r.closed())
		must(r.t, r.log.Truncate(end))
		for _, r := range []*rig{r, r.afterPowerCut()} {
			r.holds(int(end))
			equal(r.t, "last epoch", r.log.LastEpoch(), fresh.log.LastEpoch())
			equal(r.t, "producers", fmt.Sprint(r.log.Producers()), fmt.Sprint(fresh.log.Producers()))
			r.epoch, fresh.epoch = 9, 9
			for _, b := range fresh.want {
				got, err := r.try(bytes.Clone(b))
				want, wantErr := fresh.try(bytes.Clone(b))
				if err != nil && end-want.BaseOffset > 10 && want.Duplicate {
					continue // overtaken batches are not read back, and the producer's next epoch has dropped them
				}
				equal(r.t, "a retry", fmt.Sprint(got, err), fmt.Sprint(want, wantErr))
			}
		}
	}
}

func TestTruncationLowersHowFarTheLogIsCompacted(t *testing.T) {
	r := newRig(t, compacting()).segment(0, "a=1", "b=1", "b=2", "b=3").compact(0)
	must(t, r.log.Truncate(2)) // within a gap
	r = r.afterPowerCut()
	equal(t, "compacted", r.log.Compacted(), 2)
	equal(t, "records", r.segment(0, "a=2").compact(0).text(), "2:a=2")
}

func TestTruncatingNothingCostsNoDiskCall(t *testing.T) {
	r := newRig(t, small()).fill(3)
	r.log.BeginEpoch(5)
	calls := record(r.fs)
	must(t, r.log.Truncate(3))
	equal(t, "calls", len(calls()), 0)
	equal(t, "the empty epoch", r.log.EndOfEpoch(5), EpochEnd{-1, -1})
}

func TestRangeNeverShowsWhatWasAppendedAfterATruncation(t *testing.T) {
	r := newRig(t, small()).fill(8)
	cut, err := r.log.Read(one(3))
	must(t, err)
	removed, err := r.log.Read(one(5))
	must(t, err)
	old := r.want[5]
	must(t, r.log.Truncate(2))
	r.want, r.epoch = r.want[:2], 1
	r.fill(3).segment(0).fill(2) // a new segment has the removed one's name

	got := make([]byte, plainSize)
	equal(t, "the cut range fails", cut.Records.ReadInto(got) != nil, true)
	must(t, removed.Records.ReadInto(got))
	equal(t, "the same bytes", bytes.Equal(got, old), true)
	cut.Records.Release()
	removed.Records.Release()
	r.noTransientFiles()
	r.on(r.closed()).holdsAll()
}

func TestStalledSendNeverShipsWhatWasAppendedAfterATruncation(t *testing.T) {
	dir, err := OpenDir(DirOptions{Path: t.TempDir()}) // sendfile needs a real file
	must(t, err)
	defer dir.Close()
	l, err := dir.Open(Options{Topic: "orders", Config: defaults()})
	must(t, err)
	fill := func(letter string, epoch int32) {
		for range 16 {
			_, err := l.Append(keyed(nil, 0, "k="+strings.Repeat(letter, 500_000)), AppendOptions{LeaderEpoch: epoch})
			must(t, err)
		}
	}
	fill("o", 0)
	slice, err := l.Read(ReadOptions{Limit: math.MaxInt64, MaxBytes: 16 << 20})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	server, err := listener.Accept()
	must(t, err)
	go func() {
		defer server.Close()
		defer slice.Records.Release()
		_ = slice.Records.Send(server, nil) // it may fail
	}()
	_, err = io.ReadFull(client, make([]byte, 1))
	must(t, err)

	must(t, l.Truncate(1))
	fill("n", 1)
	got, err := io.ReadAll(client)
	must(t, err)
	equal(t, "later records were sent", bytes.Contains(got, []byte("nnnnnnnn")), false)
	must(t, l.Err())
}

func TestLogThatIsSetAsideKeepsItsBytesAndFreesItsName(t *testing.T) {
	before := newRig(t, small()).fill(8)
	r := before.on(edit(before.closed(), file(0, ".log"), shorten(250)))
	files := len(filesUnder(r.fs, folder))
	must(t, r.dir.SetAside(r.log))
	var err error
	r.log, err = r.dir.Open(r.options)
	must(t, err)
	r.afterPowerCut().holds(0)
	r.want = nil
	r = r.on(r.fill(1).closed())
	r.holdsAll()
	must(t, r.dir.DeleteStrays())
	for path := range r.closed().Files() {
		if strings.Contains(path, "-damaged/") {
			files--
		}
	}
	equal(t, "files lost", files, 0)
}
