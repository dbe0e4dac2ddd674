package cluster

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"

	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/embedded"
	"github.com/klamm/klamm/internal/peer"
)

func newStore(t *testing.T) *embedded.Store {
	store, err := embedded.Open(filepath.Join(t.TempDir(), "metadata.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func join(t *testing.T, store metadata.Session, id int32) *Member {
	m, err := Open(t.Context(), store, config.Values{}, peer.Dialer{}, slog.New(slog.DiscardHandler))
	if err == nil {
		err = m.Register(t.Context(), metadata.Broker{Incarnation: metadata.Incarnation{ID: id}}, -1)
	}
	if err != nil {
		t.Fatal(err)
	}
	m.Follow(func(metadata.Delta) {})
	t.Cleanup(m.Close)
	return m
}

func increment(d *metadata.Draft) error {
	d.PutNextProducerID(d.NextProducerID + 1)
	return nil
}

func TestRacingBrokersLoseNoChange(t *testing.T) {
	store := newStore(t)
	members := []*Member{join(t, store.Session(), 1), join(t, store.Session(), 2), join(t, store.Session(), 3)}
	var writers sync.WaitGroup
	for i := range 90 {
		writers.Go(func() {
			if err := members[i%3].Commit(t.Context(), increment); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := join(t, store.Session(), 4).Image().NextProducerID; got != 90 {
		t.Errorf("90 increments gave %d", got)
	}
}

// deaf never says that it changed, so that a member falls behind.
type deaf struct{ metadata.Session }

func (deaf) Changed(int64) <-chan struct{} { return nil }

func TestRefusalRestsOnTheLatestImage(t *testing.T) {
	store := newStore(t)
	behind := join(t, deaf{store.Session()}, 1)
	if err := join(t, store.Session(), 2).Commit(t.Context(), increment); err != nil {
		t.Fatal(err)
	}
	err := behind.Commit(t.Context(), func(d *metadata.Draft) error {
		if d.NextProducerID == 0 {
			return errors.New("refused on a stale image")
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

// forgetful commits, and then reports a failure while it is told to.
type forgetful struct {
	metadata.Session
	loseReply *bool
}

func (f forgetful) Commit(ctx context.Context, c metadata.Commit) error {
	if err := f.Session.Commit(ctx, c); err != nil || !*f.loseReply {
		return err
	}
	return errors.New("the reply was lost")
}

func TestProducerIDIsNeverIssuedTwice(t *testing.T) {
	store, loseReply := newStore(t), false
	seen := map[int64]bool{}
	for range 3 {
		m := join(t, deaf{forgetful{store.Session(), &loseReply}}, 1)
		ids := txn.NewProducerIDs(m.Commit)
		loseReply = true
		if id, err := ids.Next(t.Context()); err == nil {
			t.Fatalf("id %d came from a block that was not confirmed", id)
		}
		loseReply = false
		for range 1500 {
			id, err := ids.Next(t.Context())
			if err != nil || seen[id] {
				t.Fatalf("got %d, %v", id, err)
			}
			seen[id] = true
		}
		m.Close()
	}
}
