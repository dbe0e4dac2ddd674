package log

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/internal/uuid"
)

// varied fills a log with segments, epochs, producers and transactions. It returns how far that is checkpointed.
func varied(t *testing.T, tape *fuzztest.Tape) (r *rig, synced int64) {
	r = newRig(t, small()).fill(1)
	for range tape.Below(24) {
		switch id := int64(tape.Below(2)); tape.Below(8) {
		case 0, 1:
			r.fill(1)
		case 2, 3:
			r.send(id, "k=v")
		case 4:
			r.end(id, tape.OneIn(3))
		case 5:
			r.append(from(7, 0, r.producer(7).LastSequence+1, 2))
		case 6:
			r.epoch++
			r.fill(1)
		case 7:
			r.sync()
			must(t, r.dir.tidy())
			synced = r.log.Bounds().End
		}
		r.settle()
	}
	return r, synced
}

// spoil changes one of the files that a log is recovered from, and returns its path.
func spoil(fs *disktest.FS, tape *fuzztest.Tape) string {
	files := fs.Files()
	delete(files, "data/"+identityFile)
	paths := slices.Sorted(maps.Keys(files))
	path := fuzztest.Pick(tape, paths...)
	data := append([]byte{}, files[path]...)
	switch at := tape.Below(len(data) + 1); tape.Below(6) {
	case 0:
		data = nil
	case 1:
		data = data[:at]
	case 2:
		data = append(data, tape.Bytes(tape.Below(80))...)
	case 3:
		clear(data[at:])
	case 4:
		copy(data[at:], tape.Bytes(tape.Below(9)))
	case 5:
		if at < len(data) {
			data[at] ^= 1 << tape.Below(8)
		}
	}
	fs.Tamper(path, data)
	return path
}

// FuzzRecovery holds that a log whose file was spoiled either reports damage, or is right in every respect and has
// all that was checkpointed. A file that can be rebuilt costs nothing.
func FuzzRecovery(f *testing.F) {
	for seed := range 100 {
		f.Add(fuzztest.Noise(seed, 100))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		tape := (*fuzztest.Tape)(&script)
		before, synced := varied(t, tape)
		fs := before.killed()
		if tape.OneIn(2) {
			fs, synced = before.closed(), endOf(before.want)
		}
		path := spoil(fs, tape)
		before.t = labelled{t, path}
		r := before.on(fs)

		rebuildable := strings.HasSuffix(path, "index") || strings.HasSuffix(path, ".snapshot") || strings.HasSuffix(path, ".manifest")
		if err := scanAll(r.log); err != nil && !rebuildable {
			wantError(r.t, err, kerr.KafkaStorageError)
			return
		}
		end := r.log.Bounds().End
		if end < synced || rebuildable && end < endOf(r.want) {
			r.t.Fatalf("the log ends at %d. It had %d, and %d were checkpointed", end, endOf(r.want), synced)
		}
		r.want = slices.DeleteFunc(r.want, func(b batch.Batch) bool { return b.BaseOffset() >= end })
		r.holdsAll()
		r.readsCommitted()
		for _, id := range []int64{0, 1, 7} {
			got, want := r.producer(id), r.copied().producer(id)
			equal(r.t, "producer", got, want)
		}
		r.fill(1).on(r.closed()).holdsAll()
	})
}

// FuzzReplicate holds that a follower stores the batches at the front of a response and nothing else, and finds them
// again after a crash.
func FuzzReplicate(f *testing.F) {
	marker := batch.Marker{ProducerID: 1}.Build(0)
	f.Add(slices.Concat[[]byte](at(0, 0, plain(5)), at(1, 2, from(7, 0, 0, 3)), at(9, 2, plain(3))[:70]))
	f.Add(slices.Concat[[]byte](at(4, 1, transactional(batch.Producer{ID: 1}, 0, "k=v")), at(1<<40, 1, marker), at(3, 1, plain(0))))
	f.Fuzz(func(t *testing.T, response []byte) {
		response = slices.Clone(response)
		for b := range batch.All(response) {
			batchtest.Seal(b) // or hardly any mutation gets past the CRC
		}
		r := newRig(t, small())
		if _, err := r.log.Replicate(slices.Clone(response), time.Now()); err != nil {
			wantError(t, err, kerr.CorruptMessage)
		}
		stored := batchesOf(t, r.log)
		if !bytes.HasPrefix(response, slices.Concat(stored...)) || r.log.Bounds().End != endOf(stored) {
			t.Fatalf("stored %x, within %+v", stored, r.log.Bounds())
		}
		after := r.on(r.killed())
		if again := batchesOf(t, after.log); !bytes.Equal(slices.Concat(again...), slices.Concat(stored...)) {
			t.Fatalf("stored %x, and recovered %x", stored, again)
		}
	})
}

// FuzzIdentity holds that a folder is either refused untouched, or keeps its id and its owner.
func FuzzIdentity(f *testing.F) {
	open := func(t tester, text []byte) (*disktest.FS, *Dir, error) {
		fs := disktest.New()
		must(t, fs.Mkdir("data"))
		fs.Tamper("data/"+identityFile, text)
		dir, err := OpenDir(DirOptions{Path: "data", FS: fs})
		if err == nil {
			t.Cleanup(func() { abandon(dir) })
		}
		return fs, dir, err
	}
	fs, dir, err := open(f, nil)
	must(f, err)
	f.Add(fs.Files()["data/"+identityFile], "cluster")
	must(f, dir.Claim(Owner{ClusterID: "cluster", StoreID: uuid.UUID{1}, BrokerID: 1}))
	f.Add(fs.Files()["data/"+identityFile], "cluster")
	f.Fuzz(func(t *testing.T, text []byte, clusterID string) {
		fs, dir, err := open(t, append([]byte{}, text...))
		owner := Owner{ClusterID: strings.ToValidUTF8(strings.TrimSpace(clusterID), "?"), StoreID: uuid.UUID{1}, BrokerID: 1}
		if err != nil || dir.Claim(owner) != nil {
			equal(t, "the refused file", string(fs.Files()["data/"+identityFile]), string(text))
			return
		}
		_, again, err := open(t, fs.Files()["data/"+identityFile])
		must(t, err)
		equal(t, "identity", again.identity, dir.identity)
	})
}
