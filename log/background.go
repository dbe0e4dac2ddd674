package log

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// workers is how many logs are synced in the background at once.
const workers = 8

// chores runs work off the append path, on goroutines that exist only while there is some. The queue stays short:
// a log asks for one flush and one checkpoint at a time, and for each segment's removal once.
type chores struct {
	mu      sync.Mutex
	queue   []func()
	running int
	stopped bool
	idle    sync.WaitGroup
}

func (c *chores) add(chore func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.queue = append(c.queue, chore)
	if c.running < workers {
		c.running++
		c.idle.Go(func() {
			for chore := c.next(); chore != nil; chore = c.next() {
				chore()
			}
		})
	}
}

func (c *chores) next() func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		c.queue = nil
		c.running--
		return nil
	}
	chore := c.queue[0]
	c.queue = c.queue[1:]
	return chore
}

// stop drops the chores that have not begun, which Close or the next start makes up for, and waits for the rest.
func (c *chores) stop() {
	c.mu.Lock()
	c.stopped, c.queue = true, nil
	c.mu.Unlock()
	c.idle.Wait()
}

// tick starts the one goroutine that an idle data folder has.
func (d *Dir) tick(o DirOptions) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	checkpoints := time.NewTicker(cmp.Or(max(o.CheckpointInterval, 0), time.Minute))
	expiries := time.NewTicker(cmp.Or(max(o.ProducerExpiryInterval, 0), 10*time.Minute))
	retentions := time.NewTicker(cmp.Or(max(o.RetentionInterval, 0), 5*time.Minute))
	compactions := time.NewTicker(cmp.Or(max(o.CleanerBackoff, 0), 15*time.Second))
	var compacting atomic.Bool
	var done sync.WaitGroup
	done.Go(func() {
		defer checkpoints.Stop()
		defer expiries.Stop()
		defer retentions.Stop()
		defer compactions.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-checkpoints.C:
				d.checkpointLogs(ctx)
				d.tidyOrWarn()
				d.files.CloseIdle()
			case <-retentions.C:
				d.applyRetention(ctx, time.Now())
			case <-compactions.C:
				if !compacting.Swap(true) { // it may take hours, so it has a goroutine of its own meanwhile
					done.Go(func() {
						defer compacting.Store(false)
						d.compactLogs(ctx)
					})
				}
			case now := <-expiries.C:
				idleSince := now.Add(-cmp.Or(o.ProducerExpiry, 24*time.Hour))
				for _, l := range d.openLogs() {
					l.expireProducers(idleSince.UnixMilli())
				}
			}
		}
	})
	return func() {
		cancel()
		done.Wait()
	}
}

func (d *Dir) checkpointLogs(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(workers)
	for _, l := range d.openLogs() {
		l.forgetEnded()
		if ctx.Err() == nil && l.wantsCheckpoint() {
			group.Go(l.checkpoint)
		}
	}
	_ = group.Wait() // a failure is logged, and closes its log
}
