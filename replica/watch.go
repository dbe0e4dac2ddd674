package replica

import "slices"

// Watcher hears when a read of a partition may give a new answer.
type Watcher struct {
	// Changed runs under the partition's lock, so it must not block or call the partition.
	Changed func()
	// Follower is set for a reader that is not held to the high watermark.
	Follower *Follower
}

// Watch tells w of every change until Unwatch.
func (p *Partition) Watch(w *Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers = append(p.watchers, w)
}

// Unwatch undoes Watch. A follower's later fetches then say nothing of this partition.
func (p *Partition) Unwatch(w *Watcher) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.watchers, w); i >= 0 {
		p.watchers = slices.Delete(p.watchers, i, i+1)
	}
	if w.Follower != nil && p.tracker != nil {
		p.tracker.Left(&w.Follower.contact)
	}
}

// audience is whom a change concerns.
type audience int

const (
	followers audience = iota // the log has grown
	everyone                  // the high watermark, the log start or the role has moved
)

func (p *Partition) notify(who audience) {
	for _, w := range p.watchers {
		if who != followers || w.Follower != nil {
			w.Changed()
		}
	}
	if who != followers {
		p.wakeWaiters()
	}
}

func (p *Partition) wakeWaiters() {
	if p.moved != nil {
		close(p.moved)
		p.moved = nil
	}
}
