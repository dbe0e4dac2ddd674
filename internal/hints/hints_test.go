package hints

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnly100HintsAreGivenAndEachIsLoggedOnceIn10Minutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		h := New(nil, time.Hour, slog.New(slog.NewTextHandler(&log, nil)))
		for _, wantLines := range []int{100, 100, 200} {
			for n := range 101 {
				h.give(subject{name: fmt.Sprint(n)}, "", "")
			}
			if lines := strings.Count(log.String(), "\n"); lines != wantLines || len(h.All()) != 100 {
				t.Errorf("%d hints have %d lines, want 100 and %d", len(h.All()), lines, wantLines)
			}
			time.Sleep(6 * time.Minute)
		}
	})
}

func TestOnly10000SubjectsAreWatched(t *testing.T) {
	h := New(nil, time.Hour, nil)
	defer h.Close()
	for n := range 10_001 {
		h.later(subject{name: fmt.Sprint(n)}, nil)
	}
	if len(h.timers) != 10_000 {
		t.Errorf("%d are watched", len(h.timers))
	}
}
