package godriver

import (
	"context"
	"time"

	"github.com/klamm/klamm/internal/compat/protocol"
)

const (
	maxPollRecords = 1000
	pollLinger     = 2 * time.Millisecond
)

// Inbox hands records from a library's goroutines to poll. Make it without a buffer: then a goroutine that has been
// stopped leaves nothing behind.
type Inbox chan protocol.Record

// Put waits for a poll to take the record, and reports false if ctx ends first.
func (in Inbox) Put(ctx context.Context, record protocol.Record) bool {
	select {
	case in <- record:
		return true
	case <-ctx.Done():
		return false
	}
}

// Poll waits for a record, and returns it with those that follow at once.
func (in Inbox) Poll(timeoutMs int) (records []protocol.Record) {
	for wait := time.Duration(timeoutMs) * time.Millisecond; len(records) < maxPollRecords; wait = pollLinger {
		select {
		case record := <-in:
			records = append(records, record)
		case <-time.After(wait):
			return records
		}
	}
	return records
}

// Go runs a function in the background. Calling stop ends its context, and waits for it to return.
func Go(run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
