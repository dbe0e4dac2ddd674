package log

import (
	"bytes"
	"errors"
	"math"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk/disktest"
)

func TestReadHonoursItsLimits(t *testing.T) {
	r := newRig(t, small()).fill(8)
	for _, c := range []struct {
		name    string
		options ReadOptions
		bytes   int
		more    bool
	}{
		{"one segment", ReadOptions{Offset: 1, Limit: 8, MaxBytes: 9000}, 400, true},
		{"to the end", ReadOptions{Offset: 6, Limit: 99, MaxBytes: 9000}, 200, false},
		{"at the end", ReadOptions{Offset: 8, Limit: 99, MaxBytes: 9000, AtLeastOne: true}, 0, false},
		{"to the limit", ReadOptions{Offset: 1, Limit: 5, MaxBytes: 9000}, 400, false},
		{"beyond the limit", ReadOptions{Offset: 7, Limit: 6, MaxBytes: 9000, AtLeastOne: true}, 0, false},
		{"cut within a batch", ReadOptions{Offset: 1, Limit: 8, MaxBytes: 150}, 150, true},
		{"first batch too large", ReadOptions{Offset: 7, Limit: 8, MaxBytes: 99}, 0, true},
		{"at least one", ReadOptions{Offset: 7, Limit: 8, AtLeastOne: true}, 100, false},
	} {
		data, more := read(t, r.log, c.options)
		if len(data) != c.bytes || more != c.more || c.bytes > 0 && batch.Batch(data).BaseOffset() != c.options.Offset {
			t.Errorf("%s: got %d bytes, more %t", c.name, len(data), more)
		}
	}
	for _, offset := range []int64{math.MinInt64, -1, 9, math.MaxInt64} {
		_, err := r.log.Read(one(offset))
		wantError(t, err, kerr.OffsetOutOfRange)
	}
}

func TestReadNearTheTailMakesNoDiskCall(t *testing.T) {
	r := newRig(t, defaults()).fill(1000)
	calls := record(r.fs)
	for offset := int64(968); offset < 999; offset++ {
		slice, err := r.log.Read(ReadOptions{Offset: offset, Limit: 999, MaxBytes: 1 << 20})
		must(t, err)
		equal(t, "bytes", slice.Records.Len(), int(999-offset)*plainSize)
		slice.Records.Release()
	}
	equal(t, "disk calls", len(calls()), 0)
}

func TestBatchLargerThanAScanWindowIsReadWhole(t *testing.T) {
	r := newRig(t, defaults()).fill(1)
	r.append(build(nil, 700_000, 20, 21))
	r.fill(1).holdsAll()
	r.on(r.killed()).holdsAll()
}

func TestSearchByTimeLooksInsideCompressedBatches(t *testing.T) {
	r := newRig(t, defaults())
	for codec := batch.None; codec <= batch.Zstd; codec++ {
		b := batch.Builder{Codec: codec}
		for _, timestamp := range []int64{3, 1, 7, 7} {
			b.Add(10*int64(codec)+timestamp, nil, []byte("value"))
		}
		r.append(b.Build())
	}
	r.holdsAll()
}

func TestReaderOfOldDataDoesNotStallTheWriter(t *testing.T) {
	r := newRig(t, everyBatchIndexed()).fill(300)
	for _, suffix := range []string{".index", ".log"} {
		stalled, release := make(chan struct{}), make(chan struct{})
		announce := sync.OnceFunc(func() { close(stalled) })
		r.fs.SetHook(func(call disktest.Call) error {
			if matches(call, disktest.Read, suffix) {
				announce()
				<-release
			}
			return nil
		})
		done := make(chan error)
		go func() {
			slice, err := r.log.Read(one(50))
			slice.Records.Release()
			done <- err
		}()
		<-stalled
		r.fill(200)
		close(release)
		must(t, <-done)
	}
}

func TestReadersFollowAWriterUntilTheLogIsDeleted(t *testing.T) {
	config := small()
	config.SegmentBytes = 150 * plainSize
	r := newRig(t, config)
	stored := func(offset int64) []byte {
		b := plain(10 * offset)
		b.SetBaseOffset(offset)
		b.SetLeaderEpoch(0)
		return b
	}
	follow := func(stride int64) error {
		for n := int64(0); ; n += stride {
			offset := n % max(r.log.Bounds().End, 1)
			slice, err := r.log.Read(one(offset))
			if err != nil {
				return err
			}
			data := make([]byte, slice.Records.Len())
			err = slice.Records.ReadInto(data)
			slice.Records.Release()
			if err != nil || len(data) > 0 && !bytes.Equal(data, stored(offset)) {
				return errors.Join(err, errors.New("wrong bytes"))
			}
			if _, err = r.log.MaxTimestamp(); err == nil {
				err = r.log.Sync(offset)
			}
			if err != nil {
				return err
			}
		}
	}
	var readers sync.WaitGroup
	for _, stride := range []int64{1, 7, 131} {
		readers.Go(func() {
			if err := follow(stride); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				t.Error(err)
			}
		})
	}
	r.fill(2000)
	must(t, r.dir.Delete(r.log))
	readers.Wait()
	equal(t, "files left", len(filesUnder(r.closed(), "data/orders")), 0)
	open, _ := r.fs.Descriptors()
	equal(t, "descriptors", open, 0)
	equal(t, "warnings", len(r.logged.with("level=")), 0)
}
