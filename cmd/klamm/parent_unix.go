//go:build unix

package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// afterParent calls stop once the process has another parent. Linux's signal for that comes when the thread that
// started this process ends, which in Java or Go may be at any time.
func afterParent(stop func()) {
	signal.Ignore(syscall.SIGPIPE) // or the next log line, which nobody reads any more, ends the clean stop
	parent := os.Getppid()
	go func() {
		for ticks := time.Tick(100 * time.Millisecond); os.Getppid() == parent; {
			<-ticks
		}
		stop()
	}()
}
