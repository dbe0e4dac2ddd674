package txn

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/txn/internal/state"
	"github.com/klamm/klamm/internal/errcode"
)

// busyPatience is how long a request waits for the step before it.
const busyPatience = 2 * time.Second

// rule gives the state that follows one, which is nil for an unknown id. It returns nil to leave it as it is.
type rule func(*state.Transaction, state.Step) (*state.Transaction, error)

// change applies a rule to an id, and returns its state once that is stored.
func (c *Coordinator) change(ctx context.Context, id string, decide rule) (state.Transaction, error) {
	if err := checkID(id); err != nil {
		return state.Transaction{}, err
	}
	s, err := c.shards.For(id)
	if err != nil {
		return state.Transaction{}, err
	}
	for freshID, began := int64(state.None), time.Now(); ; {
		a := s.attempt(ctx, id, decide, freshID)
		if a.stored != nil {
			freshID = state.None
			select {
			case err := <-a.stored:
				if err != nil {
					return state.Transaction{}, err
				}
			case <-ctx.Done():
				return state.Transaction{}, kerr.CoordinatorNotAvailable
			}
		}
		switch {
		case a.err == nil:
			return a.result, nil
		case errors.Is(a.err, state.ErrNeedsID):
			if freshID, err = c.freshID(ctx); err != nil {
				return state.Transaction{}, kerr.CoordinatorLoadInProgress // clients retry this one
			}
		case errors.Is(a.err, kerr.PolicyViolation): // these responses have no field for the cause
			c.warn("a transactional id has met a limit", id, "error", a.err)
			return state.Transaction{}, a.err
		case a.changed == nil:
			return state.Transaction{}, a.err
		default:
			select {
			case <-a.changed:
			case <-time.After(busyPatience - time.Since(began)):
				return state.Transaction{}, a.err
			case <-ctx.Done():
				return state.Transaction{}, a.err
			}
		}
	}
}

func (c *Coordinator) freshID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.options.ProducerIDs.Next(ctx)
}

// attempt is the outcome of applying a rule once.
type attempt struct {
	result  state.Transaction
	err     error
	stored  <-chan error    // set if a step was written
	changed <-chan struct{} // set if the id is busy
}

func (s *shard) attempt(ctx context.Context, id string, decide rule, freshID int64) (a attempt) {
	a.err = s.serve(ctx, func() error {
		e := s.entries[id]
		if e != nil && e.writing {
			a.changed = e.nextChange()
			return kerr.ConcurrentTransactions
		}
		current := e.current()
		next, err := decide(current, state.Step{NowMs: time.Now().UnixMilli(), FreshID: freshID})
		if next != nil {
			if err := s.c.admit(id, current, next); err != nil {
				return err
			}
			stored := make(chan error, 1)
			if err := s.write(state.Record{ID: id, Transaction: next}, func(err error) { stored <- err }); err != nil {
				return err
			}
			a.stored, current = stored, next
		}
		if errors.Is(err, kerr.ConcurrentTransactions) {
			a.changed = e.nextChange()
		}
		if current != nil {
			a.result = *current
		}
		return err
	})
	return a
}

// admit keeps the last eighth of the memory from new ids, so that a flood of them stops no producer that has one.
func (c *Coordinator) admit(id string, current, next *state.Transaction) error {
	limit, growth := c.options.Config.MaxBytes, size(id, next)-size(id, current)
	room := limit - c.bytes.Load()
	if current == nil {
		room -= limit / 8
	}
	if growth > max(room, 0) {
		return errcode.New(kerr.PolicyViolation, "this broker's transactional ids have reached klamm.transactions.max.bytes, %d", limit)
	}
	return nil
}
