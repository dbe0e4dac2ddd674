package cluster

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/uuid"
)

// reconnecting gives the test the channel that tells of a lost connection.
type reconnecting struct {
	metadata.Session
	changed chan struct{}
}

func (reconnecting) Timeout() time.Duration { return 6 * time.Second }

func (r reconnecting) Present(ctx context.Context) ([]metadata.Incarnation, <-chan struct{}, error) {
	runs, _, err := r.Session.Present(ctx)
	return runs, r.changed, err
}

func TestWaitForAnIDBeginsAgainWhenTheStoreIsBack(t *testing.T) {
	for name, killed := range map[string]bool{"a killed broker gives way": true, "a running broker does not": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := newStore(t)
				old, session := store.Session(), reconnecting{store.Session(), make(chan struct{}, 1)}
				join(t, old, 1)
				m, err := Open(t.Context(), session, config.Values{}, peer.Dialer{}, slog.New(slog.DiscardHandler))
				if err != nil {
					t.Fatal(err)
				}
				began := time.Now()
				time.AfterFunc(9*time.Second, func() { session.changed <- struct{}{} })
				if killed {
					time.AfterFunc(15*time.Second, func() {
						old.Close()
						session.changed <- struct{}{}
					})
				}
				err = m.Register(t.Context(), metadata.Broker{Incarnation: metadata.Incarnation{ID: 1}, Directory: uuid.New()}, -1)
				refused := err != nil && strings.Contains(err.Error(), "is running with this id")
				if took := time.Since(began); killed && err != nil || !killed && (!refused || took != 21*time.Second) {
					t.Errorf("got %v after %v", err, took)
				}
			})
		})
	}
}
