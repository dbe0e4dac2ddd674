package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/coordinator/group/internal/classic"
)

// A request takes its step under the shard's lock, and waits for the outcome without it.

// waiters connects the tickets of the state machine to the requests that wait. The zero value is ready for use.
type waiters[T any] struct {
	last    classic.Ticket
	answers map[classic.Ticket]chan<- T
}

func (w *waiters[T]) add() (classic.Ticket, <-chan T) {
	if w.answers == nil {
		w.answers = map[classic.Ticket]chan<- T{}
	}
	answer := make(chan T, 1) // the client may have gone
	w.last++
	w.answers[w.last] = answer
	return w.last, answer
}

func (w *waiters[T]) answer(replies []classic.Reply[T]) {
	for _, reply := range replies {
		w.answers[reply.Ticket] <- reply.Result
		delete(w.answers, reply.Ticket)
	}
}

func (w *waiters[T]) answerAll(result T) {
	for _, answer := range w.answers {
		answer <- result
	}
	w.answers = nil
}

// await returns the answer or, if ctx ends before there is one, abandoned.
func await[T any](ctx context.Context, answer <-chan T, abandoned T) T {
	select {
	case result := <-answer:
		return result
	default:
	}
	select {
	case result := <-answer:
		return result
	case <-ctx.Done():
		return abandoned
	}
}

// receipt is the outcome of a write, for all who wait for it. A nil one has succeeded.
type receipt struct {
	done chan struct{}
	err  error // set under the shard's lock, before done is closed
}

// failed needs the shard's lock.
func (r *receipt) failed() bool { return r != nil && r.err != nil }

func (r *receipt) await(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return kerr.NotCoordinator
	}
}
