package zookeeper

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

// watch keeps one watch set until the session closes or its store is replaced. It fires a signal whenever it may
// have missed something.
func (s *Session) watch(ctx context.Context, set func(call) (<-chan zk.Event, error), missed *signal) {
	for {
		conn, lost, err := s.link.await(ctx)
		if err != nil {
			return
		}
		for err == nil {
			var event <-chan zk.Event
			if event, err = set(call{conn, ctx, func() {}}); err != nil {
				break
			}
			select {
			case <-event:
			case <-lost:
				err = zk.ErrConnectionClosed
			}
		}
		missed.fire()
		if errors.Is(err, metadata.ErrReplaced) {
			return
		}
		if !connectionLost(err) {
			pause(ctx, maxPause) // those who were woken meet the same error, and report it
		}
		if _, _, err := s.link.await(ctx); err == nil {
			missed.fire()
		}
	}
}

func (s *Session) watchRevision(c call) (<-chan zk.Event, error) {
	last, err := s.history.last()
	if err != nil {
		return nil, err
	}
	data, stat, event, err := c.GetW(s.path(revisionNode))
	h, err := s.decodeHead(data, stat, err)
	if err != nil {
		return nil, err
	}
	if !h.continues(last) {
		_, err := s.head(c, true)
		return nil, errors.Join(err, errors.New("the server lags"))
	}
	s.history.hear(h.Revision)
	return event, nil
}

func (s *Session) watchPresence(c call) (<-chan zk.Event, error) {
	if _, err := s.history.last(); err != nil {
		return nil, err
	}
	_, _, event, err := c.ChildrenW(s.path(liveNode))
	s.presence.fire() // only now, so that nothing falls between a reader's look and the watch
	return event, err
}
