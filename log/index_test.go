package log

import (
	"encoding/binary"
	"encoding/hex"
	"testing"

	"github.com/klamm/klamm/internal/disk/disktest"
)

func everyBatchIndexed() Config {
	config := defaults()
	config.IndexIntervalBytes = 0
	return config
}

func TestIndexEntriesAreWhereKafkaPutsThem(t *testing.T) {
	config := defaults()
	config.IndexIntervalBytes = 2 * plainSize
	r := newRig(t, config)
	for _, timestamp := range []int64{1, 9, 2, 3, 4, 5, 6, 10} {
		r.append(plain(timestamp))
	}
	files := r.closed().Files()
	equal(t, ".index", hex.EncodeToString(files[file(0, ".index")]), "00000003"+"0000012c"+"00000006"+"00000258")
	equal(t, ".timeindex", hex.EncodeToString(files[file(0, ".timeindex")]), "0000000000000009"+"00000001"+"000000000000000a"+"00000007")
}

func TestWrongIndexesAreRebuiltAndNeverBelieved(t *testing.T) {
	config := everyBatchIndexed()
	config.SegmentBytes = 200 * plainSize
	before := newRig(t, config).fill(350)
	clean := before.closed()
	for suffix, size := range map[string]int{".index": 8, ".timeindex": 12} {
		add := func(at int, amount uint32) func([]byte) []byte {
			return func(data []byte) []byte {
				binary.BigEndian.PutUint32(data[at:], binary.BigEndian.Uint32(data[at:])+amount)
				return data
			}
		}
		for name, change := range map[string]func([]byte) []byte{
			"missing":          func([]byte) []byte { return nil },
			"empty":            shorten(0),
			"short":            shorten(20*size + 3),
			"zeroed":           func(data []byte) []byte { return make([]byte, len(data)) },
			"plausible key":    add(20*size+size-8, ^uint32(0)),
			"plausible target": add(20*size+size-4, map[string]uint32{".index": plainSize, ".timeindex": 1}[suffix]),
		} {
			for _, path := range []string{file(0, suffix), file(200, suffix)} {
				before.t = labelled{t, path + " " + name}
				r := before.on(clean.Kill())
				if path == file(0, suffix) && name != "missing" {
					r.holdsAll() // so that the change hits an index that is in use
				}
				edit(r.fs, path, change)
				r.holdsAll()
				equal(r.t, "rebuilds", len(r.logged.with("rebuilt")), 1)
				equal(r.t, "index", hex.EncodeToString(r.closed().Files()[path]), hex.EncodeToString(clean.Files()[path]))
			}
		}
	}
}

func TestRebuiltIndexIsBelievedAtTheNextStart(t *testing.T) {
	before := newRig(t, small()).fill(13)
	before.options.Config.IndexIntervalBytes = 150
	r := before.on(remove(before.closed(), file(0, ".index")))
	r.holdsAll()
	r = r.on(r.closed())
	r.holdsAll()
	equal(t, "rebuilds", len(r.logged.with("rebuilt")), 0)
}

func TestRecoveryDropsIndexEntriesOfLostBatches(t *testing.T) {
	before := newRig(t, everyBatchIndexed()).fill(10)
	before.sync()
	before.fill(200)
	r := before.on(edit(before.killed(), file(0, ".log"), shorten(10*plainSize)))
	equal(t, "size of the .index", len(r.fs.Files()[file(0, ".index")]), 9*8)
	equal(t, "size of the .timeindex", len(r.fs.Files()[file(0, ".timeindex")]), 9*12)
	r.holds(10)
}

func TestLookupReadsOnePageOfTheIndex(t *testing.T) {
	r := newRig(t, everyBatchIndexed()).fill(1000)
	calls := record(r.fs)
	slice, err := r.log.Read(one(300))
	must(t, err)
	slice.Records.Release()
	_, indexBytes := count(calls(), disktest.Read, ".index")
	logReads, _ := count(calls(), disktest.Read, ".log")
	equal(t, "bytes of index read", indexBytes, 1024)
	equal(t, "reads of the segment", logReads, 1)
}
