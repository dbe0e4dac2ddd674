package zookeeper

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

// head is the revision znode. It is zero if there is none.
type head struct {
	Store    string `json:"store"`
	Revision int64  `json:"revision"`
	Token    string `json:"token,omitempty"`
	version  int32
}

func newToken() string { return rand.Text() }

// continues reports whether h can be a later state of the store that had an earlier head.
func (h head) continues(earlier head) bool {
	return h.Store == earlier.Store && (h.Revision > earlier.Revision || h.Revision == earlier.Revision && h.Token == earlier.Token)
}

// history is what a session has seen of the store.
type history struct {
	changed signal // fires when the store may have moved

	mu       sync.Mutex
	accepted head  // the latest that was read or committed for the broker
	newest   int64 // the highest revision heard of
	replaced bool
}

func (h *history) last() (head, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.replaced {
		return head{}, metadata.ErrReplaced
	}
	return h.accepted, nil
}

func (h *history) accept(next head) {
	h.hear(next.Revision)
	h.mu.Lock()
	defer h.mu.Unlock()
	if next.Revision >= h.accepted.Revision {
		h.accepted = next
	}
}

func (h *history) hear(revision int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if revision > h.newest {
		h.newest = revision
		h.changed.fire()
	}
}

// disown records that the store is not the one that was read before.
func (h *history) disown() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replaced = true
	h.changed.fire()
	return metadata.ErrReplaced
}

// Changed implements metadata.Store. The channel is also closed when the connection is lost, and when it is back.
func (s *Session) Changed(revision int64) <-chan struct{} {
	h := &s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if revision < h.newest || h.replaced {
		return fired
	}
	return h.changed.next()
}

func (s *Session) getHead(c call) (head, error) {
	data, stat, err := c.Get(s.path(revisionNode))
	return s.decodeHead(data, stat, err)
}

func (s *Session) decodeHead(data []byte, stat *zk.Stat, err error) (head, error) {
	if errors.Is(err, zk.ErrNoNode) {
		return head{}, nil
	} else if err != nil {
		return head{}, err
	}
	h := head{version: stat.Version}
	if err := json.Unmarshal(data, &h); err != nil {
		return head{}, fmt.Errorf("the znode %s is damaged: %w", s.path(revisionNode), err)
	}
	return h, nil
}

// head reads the head, and checks that it is still our store's. Unless synced, it may be a lagging server's.
func (s *Session) head(c call, synced bool) (head, error) {
	last, err := s.history.last()
	if err != nil {
		return head{}, err
	}
	if synced {
		if _, err := c.Sync(s.root); err != nil {
			return head{}, err
		}
	}
	h, err := s.getHead(c)
	switch {
	case err != nil:
		return head{}, err
	case h.continues(last):
		s.history.hear(h.Revision)
		return h, nil
	case synced:
		return head{}, s.history.disown()
	}
	return s.head(c, true)
}

// checkDescent finds out a store that was restored from an older copy and has since overtaken what we had read.
// It can tell for as long as the notice after that is kept, which may be among those at hand.
func (s *Session) checkDescent(c call, last, now head, atHand []notice) error {
	if now.Revision <= last.Revision {
		return nil
	}
	if len(atHand) == 0 || atHand[0].Revision != last.Revision+1 {
		var err error
		if atHand, err = s.notices(c, last.Revision, last.Revision+1); errors.Is(err, errPruned) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if atHand[0].Previous != last.Token {
		return s.history.disown()
	}
	return nil
}
