package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/metadata"
)

// Description is a transactional id and its last transaction.
type Description struct {
	TransactionalID string
	Producer
	State      string
	Timeout    time.Duration
	StartMs    int64 // -1 before the first
	Partitions metadata.PartitionSet
}

// IsState reports whether Kafka has a state of that name.
func IsState(name string) bool { return slices.Contains(state.StatusNames, name) }

func describe(id string, t *state.Transaction) Description {
	return Description{TransactionalID: id, Producer: t.Producer, State: t.Status.String(), Timeout: t.Timeout, StartMs: t.StartMs, Partitions: t.Partitions}
}

// Describe returns what is stored of an id.
func (c *Coordinator) Describe(ctx context.Context, id string) (d Description, err error) {
	s, err := c.shards.For(id)
	if err = cmp.Or(checkID(id), err); err != nil {
		return d, err
	}
	err = s.serve(ctx, func() error {
		t := s.entries[id].current()
		if t == nil {
			return kerr.TransactionalIDNotFound
		}
		d = describe(id, t)
		return nil
	})
	return d, err
}

// List returns the ids of this broker, sorted. It fails while some of them are not loaded.
func (c *Coordinator) List(ctx context.Context) ([]Description, error) {
	all := make([]Description, 0, c.bytes.Load()/idBytes)
	for s := range c.shards.All() {
		err := s.serve(ctx, func() error {
			for id, e := range s.entries {
				if e.stored != nil {
					all = append(all, describe(id, e.stored))
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, kerr.NotCoordinator) {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b Description) int { return cmp.Compare(a.TransactionalID, b.TransactionalID) })
	return all, nil
}

// Stats counts the transactions that are open, and those that this broker has ended since its start.
type Stats struct{ Open, Committed, Aborted, TimedOut int64 }

// Stats returns the counts so far.
func (c *Coordinator) Stats() Stats {
	return Stats{c.open.Load(), c.committed.Load(), c.aborted.Load(), c.timedOut.Load()}
}
