package txn

import (
	"time"

	"github.com/klamm/klamm/coordinator/txn/internal/state"
)

// scheduleSweep keeps the check running for exactly as long as the shard has ids.
func (s *shard) scheduleSweep() {
	switch {
	case len(s.entries) > 0 && s.sweeper == nil:
		s.sweeper = time.AfterFunc(s.c.options.Config.CheckInterval, s.sweep)
	case len(s.entries) == 0 && s.sweeper != nil:
		s.sweeper.Stop()
		s.sweeper = nil
	}
}

// sweep aborts the transactions that have timed out, and deletes the ids that have expired. What fails is left to the
// next one.
func (s *shard) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sweeper == nil {
		return
	}
	s.sweeper.Reset(s.c.options.Config.CheckInterval)
	nowMs := time.Now().UnixMilli()
	for id, e := range s.entries {
		switch {
		case s.unavailable != nil || e.writing:
		case e.stored.TimedOut(nowMs):
			s.c.workers.Go(func() { s.c.abortIfTimedOut(s, id) })
		case e.stored.Expired(nowMs, s.c.options.Config.Expiry):
			_ = s.write(state.Record{ID: id}, func(error) {})
		}
	}
}

func (c *Coordinator) abortIfTimedOut(s *shard, id string) {
	aborting := false
	t, err := c.change(s.term, id, func(t *state.Transaction, step state.Step) (*state.Transaction, error) {
		if aborting = t != nil && t.TimedOut(step.NowMs); aborting {
			return t.Abort(step)
		}
		return nil, nil
	})
	if aborting && err == nil {
		c.timedOut.Add(1)
		c.warn("aborting a transaction that has timed out", id, "timeout", t.Timeout)
	}
}
