package hints

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/internal/local"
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
	if watched := h.checks.queue.Len(); watched != 10_000 {
		t.Errorf("%d are watched", watched)
	}
}

func TestChecksThatAreDueTogetherRunOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var brokers local.Registry
		defer brokers.Add(local.Broker{})()
		h := New(&brokers, time.Minute, nil)
		began, ran := time.Now(), make(chan string, 10)
		watch := func(name string, repeats int) {
			h.later(subject{name: name}, func(local.Brokers) (again bool) {
				ran <- fmt.Sprint(name, " ", time.Since(began))
				time.Sleep(time.Second)
				repeats--
				return repeats >= 0
			})
		}
		watch("cancelled", 0)
		watch("a", 1)
		watch("b", 0)
		watch("a", 5)
		h.cancel(subject{name: "cancelled"})
		time.Sleep(30 * time.Second)
		watch("c", 0)
		time.Sleep(time.Hour)
		watch("after a rest", 0)
		time.Sleep(time.Hour)
		watch("closed", 0)
		h.Close()
		time.Sleep(time.Hour)
		var got []string
		for len(ran) > 0 {
			got = append(got, <-ran)
		}
		if want := []string{"a 1m0s", "b 1m1s", "c 1m30s", "a 2m1s", "after a rest 1h1m30s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
