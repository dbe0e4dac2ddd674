package log

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/log/internal/checkpoint"
)

func TestFlushMessagesAsksForASync(t *testing.T) {
	config := defaults()
	config.FlushMessages = 3
	r := newRig(t, config)
	for range 2 {
		equal(t, "after two records", r.append(build(nil, 1, 1, 1)).NeedsSync, false)
		equal(t, "after three", r.append(plain(1)).NeedsSync, true)
		r.sync()
		r.on(r.fs.PowerCut(0)).holdsAll()
	}
}

func TestWritersShareOneSync(t *testing.T) {
	r := withTail(t)
	r.log.SetConfig(defaults())
	started, release := make(chan struct{}, 100), make(chan struct{})
	r.fs.SetHook(func(call disktest.Call) error {
		if call.Op == disktest.Sync {
			started <- struct{}{}
			<-release
		}
		return nil
	})
	var writers sync.WaitGroup
	for i := range 50 {
		end := r.append(plain(1)).End
		writers.Go(func() {
			if err := r.log.Sync(end); err != nil {
				t.Error(err)
			}
		})
		if i == 0 {
			<-started
		}
	}
	close(release)
	writers.Wait()
	equal(t, "syncs for those who came during the first", len(started), 1)
	r.on(r.fs.PowerCut(0)).holdsAll()
}

func TestFlushIntervalSyncsInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaults()).fill(1)
		config := defaults()
		config.FlushInterval = time.Second
		r.log.SetConfig(config)
		for n := range 2 {
			time.Sleep(time.Second - time.Millisecond)
			r.on(r.fs.PowerCut(0)).holds(n)
			time.Sleep(time.Millisecond)
			synctest.Wait()
			r.on(r.fs.PowerCut(0)).holds(n + 1)
			if r.log.flushTimer != nil {
				t.Error("an idle log has a timer")
			}
			r.fill(1)
		}
	})
}

func TestIdleLogIsCheckpointedOnceAndThenCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, defaults()).fill(3)
		time.Sleep(3 * time.Minute)
		synctest.Wait()
		equal(t, "recovery points", string(r.fs.PowerCut(0).Files()["data/"+checkpoint.RecoveryPointsFile]), "0\n1\norders 0 3\n")
		open, _ := r.fs.Descriptors()
		equal(t, "descriptors", open, 0)
		calls := record(r.fs)
		time.Sleep(time.Hour)
		equal(t, "disk calls", len(calls()), 0)
	})
}
