package batch_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

func inflatingTo(limit int) batch.Rules {
	rules := lenient
	rules.MaxInflatedBytes = int64(limit)
	return rules
}

func TestABatchMayInflateToTheLimitAndNoFurther(t *testing.T) {
	for _, size := range []int{1000, mib, mib + 1, 8*mib + 1} { // around the lanes' bounds
		zeros := batchtest.Zeros(now, size)
		for _, f := range batchtest.Compressing {
			data := zeros.In(f).Bytes()
			if _, err := batch.Admit(data, inflatingTo(size), now); err != nil {
				t.Errorf("%d bytes in %s: %v", size, f.Name, err)
			}
			if _, err := batch.Admit(data, inflatingTo(size-1), now); !errors.Is(err, kerr.MessageTooLarge) {
				t.Errorf("%d bytes in %s, one above the limit: got %v", size, f.Name, err)
			}
		}
	}
}

func TestUncompressedRecordsAreNotHeldToTheInflationLimit(t *testing.T) {
	admit(t, batchtest.Zeros(now, 1000).Bytes(), inflatingTo(10))
}

func TestTheDefaultLimitIs128MiB(t *testing.T) {
	claiming := func(length int64) error {
		_, err := batch.Admit(batchtest.New(now, batchtest.Varints(length)).In(batchtest.Gzip).Bytes(), lenient, now)
		return err
	}
	const lengthField = 4
	if err := claiming(128*mib - lengthField); !errors.Is(err, kerr.InvalidRecord) {
		t.Errorf("at the limit, the record is merely cut short: got %v", err)
	}
	if err := claiming(128*mib - lengthField + 1); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("above the limit: got %v", err)
	}
}

func TestZstdMayReferBack16MiB(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(32*mib), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	far := batchtest.Format{Codec: batch.Zstd, Compress: func(b []byte) []byte { return encoder.EncodeAll(b, nil) }}
	repeatingAfter := func(gap int) error {
		data := batchtest.New(now, batchtest.Record(0, 0, nil, slices.Concat(noise, make([]byte, gap), noise))).In(far).Bytes()
		if len(data) > 2*len(noise) {
			t.Fatalf("the encoder did not refer back %d bytes", gap)
		}
		_, err := batch.Admit(data, lenient, now)
		return err
	}
	if err := repeatingAfter(15 * mib); err != nil {
		t.Error(err)
	}
	if err := repeatingAfter(17 * mib); err == nil || !strings.Contains(err.Error(), "window") {
		t.Errorf("got %v, want an error that names the window", err)
	}
}

func TestManyBombsAtOnceShareLittleMemory(t *testing.T) {
	zeros := batchtest.Zeros(now, 10*mib)
	var bombs [][]byte
	for _, f := range batchtest.Compressing {
		bombs = append(bombs, zeros.In(f).Bytes())
	}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var wg sync.WaitGroup
	for _, bomb := range slices.Repeat(bombs, 4) {
		wg.Go(func() {
			if _, err := batch.Admit(bomb, inflatingTo(10*mib-1), now); !errors.Is(err, kerr.MessageTooLarge) {
				t.Errorf("got %v", err)
			}
		})
	}
	wg.Wait()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 100*mib {
		t.Errorf("allocated %d MiB, garbage included", allocated/mib)
	}
}

func TestAHugeSnappyBlockIsInflatedOutsideTheHeap(t *testing.T) {
	data := batchtest.Zeros(now, 20*mib).In(batchtest.Snappy).Bytes()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	admit(t, data, lenient)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4*mib && runtime.GOOS != "windows" {
		t.Errorf("it left %d bytes for the collector", allocated)
	}
}

func TestSmallerBatchesDoNotWaitForAHugeOne(t *testing.T) {
	const huge = 9 * mib
	inside, done := make(chan struct{}), make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		b := batch.Batch(batchtest.Zeros(now, huge).In(batchtest.ZstdStream).Bytes())
		err := b.WalkTimes(func(offset, _ int64) bool {
			if offset == b.LastOffset() {
				close(inside)
				<-done
			}
			return true
		})
		if err != nil {
			t.Error(err)
			close(inside)
		}
	})
	defer wg.Wait()
	defer close(done)
	<-inside
	for _, f := range batchtest.Compressing {
		admit(t, batchtest.Zeros(now, 1000).In(f).Bytes(), lenient)
		admit(t, batchtest.Zeros(now, 2*mib).In(f).Bytes(), lenient)
	}
}
