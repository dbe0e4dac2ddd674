package fetchsession

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// weighing returns partitions that take a little less than so many MiB, most of it for their topic's name.
func weighing(topic string, mib int) (wanted []Wanted) {
	name := strings.Repeat(topic, (32<<10-entryBytes)/2-1)
	for p := range int32(32 * mib) {
		wanted = append(wanted, Wanted{Key: Key{Topic: name, Partition: p}})
	}
	return wanted
}

func open(t *testing.T, c *Cache, req Request) *Session {
	t.Helper()
	s, err := c.Open(req)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFullCacheTakesANewSessionOnlyInPlaceOfAnUnusedOne(t *testing.T) {
	for name, limit := range map[string]struct{ slots, mibEach int }{"slots": {2, 1}, "memory": {1000, maxCachedBytes >> 21}} {
		synctest.Test(t, func(t *testing.T) {
			c := NewCache(limit.slots)
			another := func() int32 { return open(t, c, Request{Wanted: weighing("t", limit.mibEach)}).Skip() }
			used, unused := another(), another()
			time.Sleep(evictAfter - time.Second)
			if third := another(); used == 0 || unused == 0 || third != 0 {
				t.Errorf("%s: the ids are %d, %d and %d", name, used, unused, third)
			}
			open(t, c, Request{ID: used, Epoch: 1}).Skip()
			time.Sleep(time.Second)
			if another() == 0 || another() != 0 {
				t.Errorf("%s: want room for exactly one more", name)
			}
			if _, err := c.Open(Request{ID: unused, Epoch: 1}); !errors.Is(err, kerr.FetchSessionIDNotFound) {
				t.Errorf("%s: the unused session gives %v", name, err)
			}
		})
	}
}

func TestSessionThatOutgrowsTheCacheIsDroppedAndFreesItsRoom(t *testing.T) {
	c := NewCache(10)
	id := open(t, c, Request{Wanted: weighing("a", maxCachedBytes>>20)}).Skip()
	if _, err := c.Open(Request{ID: id, Epoch: 1, Wanted: weighing("b", 1)}); id == 0 || !errors.Is(err, kerr.FetchSessionIDNotFound) {
		t.Errorf("session %d gives %v", id, err)
	}
	if c.bytes != 0 {
		t.Errorf("%d bytes are still counted", c.bytes)
	}
}

func TestFetchWithoutASessionWaitsOnlyIfItFitsOrIsSmall(t *testing.T) {
	c := NewCache(10)
	uncached := func(wanted []Wanted) *Session { return open(t, c, Request{Epoch: epochClose, Wanted: wanted}) }
	cached, large := open(t, c, Request{Wanted: weighing("t", 1)}), uncached(weighing("t", maxBytes>>20-1))
	if !large.MayWait() || !cached.MayWait() || !uncached(make([]Wanted, 1)).MayWait() {
		t.Error("one that fits may not wait")
	}
	if uncached(weighing("t", 1)).MayWait() {
		t.Error("one that does not fit may wait")
	}
	if large.Finish(); !uncached(weighing("t", 1)).MayWait() {
		t.Error("a fetch that is answered has left no room")
	}
}
