// Package lograte keeps clients from flooding the broker's log with the lines that their requests provoke.
package lograte

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// A message may have burst lines at once, and earns one more in each interval.
	burst    = 1000
	interval = 500 * time.Millisecond

	// Beyond maxMessages, new ones share an allowance. Only a library that formats its messages has that many.
	maxMessages = 256
)

// Limit returns a logger that leaves out a message's surplus lines, at that level and above. The next line that it
// writes says how many were omitted.
func Limit(logger *slog.Logger, from slog.Level) *slog.Logger {
	return slog.New(handler{logger.Handler(), from, &allowances{byMessage: map[string]allowance{}}})
}

type handler struct {
	slog.Handler
	from       slog.Level
	allowances *allowances
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= h.from {
		omitted, ok := h.allowances.spend(r.Message, r.Time)
		if !ok {
			return nil
		} else if omitted > 0 {
			r = r.Clone()
			r.AddAttrs(slog.Int("omitted", omitted))
		}
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h handler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}

type allowances struct {
	mu        sync.Mutex
	byMessage map[string]allowance
}

type allowance struct {
	wholeAt time.Time // when the lines written so far will have been earned back
	omitted int
}

func (all *allowances) spend(message string, now time.Time) (omitted int, ok bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if _, known := all.byMessage[message]; !known && len(all.byMessage) >= maxMessages {
		message = ""
	}
	a := all.byMessage[message]
	owed := max(a.wholeAt.Sub(now), 0) + interval
	if owed > burst*interval {
		all.byMessage[message] = allowance{a.wholeAt, a.omitted + 1}
		return 0, false
	}
	all.byMessage[message] = allowance{wholeAt: now.Add(owed)}
	return a.omitted, true
}
