package lograte

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestFloodOfOneMessageIsCountedAndDrownsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := Limit(slog.New(slog.NewTextHandler(&log, nil)), slog.LevelWarn)
		expect := func(text string, want int) {
			t.Helper()
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%d lines have %q, want %d", got, text, want)
			}
		}
		for i := range 1500 {
			logger.With("client", i).Warn("refused")
			logger.Info("created")
		}
		logger.Warn("closed")
		expect("refused", 1000)
		expect("created", 1500)
		expect("closed", 1)

		time.Sleep(time.Second)
		for range 10 {
			logger.Warn("refused")
		}
		expect("refused", 1002)
		expect("omitted", 1)
		expect("refused omitted=500\n", 1)
	})
}

func TestMessagesThatAllDifferShareAnAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := Limit(slog.New(slog.NewTextHandler(&log, nil)), slog.LevelWarn)
		for i := range 2 * burst {
			logger.Warn(fmt.Sprint("client ", i, " failed"))
		}
		if got := strings.Count(log.String(), "\n"); got != maxMessages+burst {
			t.Errorf("got %d lines, want %d", got, maxMessages+burst)
		}
	})
}
