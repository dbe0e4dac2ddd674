package log

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log/internal/segment"
)

// Err returns why the log takes no appends, or nil. After a failed write or sync it can still be read.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.appendErr
}

// ReadErr returns why the log cannot be read, or nil. Bounds and epochs mean nothing then.
func (l *Log) ReadErr() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.readErr
}

// Damaged reports whether the log cannot be read because synced data is changed or gone.
func (l *Log) Damaged() bool {
	_, damaged := errors.AsType[*segment.Damage](l.ReadErr())
	return damaged
}

func (l *Log) storageError(cause error) error {
	return errcode.New(kerr.KafkaStorageError, "log %s: %w", l.name, cause)
}

// writeFailed closes the log to appends and returns the error for the caller, who holds l.mu.
func (l *Log) writeFailed(cause error) error {
	if _, ok := errors.AsType[*segment.Damage](cause); ok {
		return l.goOffline(cause)
	}
	err := l.storageError(cause)
	// Without a descriptor nothing was written. Were that fatal, a flood of connections could stop a log for good.
	if l.appendErr == nil && !disk.OutOfDescriptors(cause) {
		l.appendErr = err
		l.failed()
		l.dir.logger.Error("a disk error closed a log to appends until the next start", "log", l.name.String(), "error", cause)
	}
	return err
}

// readFailed takes the log offline if the cause is damage, and returns the error for the caller.
func (l *Log) readFailed(cause error) error {
	if _, ok := errors.AsType[*segment.Damage](cause); !ok {
		l.dir.readWarning.Do(func() { l.dir.logger.Error("a log could not be read", "log", l.name.String(), "error", cause) })
		return l.storageError(cause)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.goOffline(cause)
}

// readFailedSince is readFailed for a reader that holds no lock, and began when l.cuts had the given value.
func (l *Log) readFailedSince(cuts int64, cause error) error {
	if l.cuts.Load() != cuts {
		return errcode.New(kerr.NotLeaderForPartition, "%s was truncated while it was being read", l.name)
	}
	return l.readFailed(cause)
}

// goOffline ends all use of the log and returns the error for the caller, who holds l.mu.
func (l *Log) goOffline(cause error) error {
	if l.readErr != nil {
		return l.readErr
	}
	l.refuse(l.storageError(cause))
	l.failed()
	if damage, ok := errors.AsType[*segment.Damage](cause); ok {
		l.dir.logger.Error("a log is damaged and offline; its files are left as they are", "log", l.name.String(),
			"file", damage.File, "position", damage.Position, "offset", damage.Offset, "cause", damage.Cause)
	} else {
		l.dir.logger.Error("a log could not be opened and is offline", "log", l.name.String(), "error", cause)
	}
	return l.readErr
}

func (l *Log) refuse(err error) {
	l.appendErr, l.syncErr, l.readErr = err, err, err
	l.stopFlushTimer()
}

// onceAMinute keeps an error that clients can provoke again and again from flooding the broker's log.
type onceAMinute struct{ minute atomic.Int64 }

func (o *onceAMinute) Do(f func()) {
	if now := time.Now().Unix() / 60; o.minute.Swap(now) != now {
		f()
	}
}
