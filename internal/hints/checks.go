package hints

import (
	"container/list"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/local"
)

// checks run one at a time. With a timer each, a busy broker would have thousands of goroutines waiting for its locks.
type checks struct {
	mu        sync.Mutex
	queue     list.List // of check; all wait equally long, so the first is due first
	bySubject map[subject]*list.Element
	timer     *time.Timer // nil while none waits or runs
	stopped   bool
}

type check struct {
	about subject
	due   time.Time
	run   func(local.Brokers) (again bool)
}

// later runs a check after the delay, and again for as long as it asks to, unless one is due for that subject already.
func (h *Hints) later(about subject, run func(local.Brokers) (again bool)) {
	cs := &h.checks
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.bySubject[about] != nil || cs.queue.Len() == maxWatched || cs.stopped {
		return
	}
	cs.bySubject[about] = cs.queue.PushBack(check{about, time.Now().Add(h.delay), run})
	if cs.timer == nil {
		cs.timer = time.AfterFunc(h.delay, h.runDue)
	}
}

func (h *Hints) cancel(about subject) {
	cs := &h.checks
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if waiting := cs.bySubject[about]; waiting != nil {
		cs.remove(waiting)
	}
}

func (h *Hints) runDue() {
	for c, due := h.checks.takeDue(); due; c, due = h.checks.takeDue() {
		h.brokers.With(func(brokers local.Brokers) {
			if len(brokers) > 0 && c.run(brokers) {
				h.later(c.about, c.run)
			}
		})
	}
}

// takeDue returns the first check if that is due, and otherwise sets the timer for it.
func (cs *checks) takeDue() (_ check, due bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	first := cs.queue.Front()
	if first == nil || cs.stopped {
		cs.timer = nil
		return check{}, false
	}
	if left := time.Until(first.Value.(check).due); left > 0 {
		cs.timer.Reset(left)
		return check{}, false
	}
	return cs.remove(first), true
}

func (cs *checks) remove(waiting *list.Element) check {
	c := cs.queue.Remove(waiting).(check)
	delete(cs.bySubject, c.about)
	return c
}

func (cs *checks) stop() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.stopped = true; cs.timer != nil {
		cs.timer.Stop()
	}
}
