package zookeeper

import "sync"

// signal wakes everyone who waits for the next time that something happens.
type signal struct {
	mu      sync.Mutex
	waiting chan struct{} // nil while nobody waits
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

var fired = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()
