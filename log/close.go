package log

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// cleanFile says that every log was synced and saved. It is durably removed before anything is written again.
	cleanFile     = ".kafka_cleanshutdown"
	cleanContent  = `{"version":0,"brokerEpoch":%d}`
	noBrokerEpoch = -1

	// closers is how many logs Close syncs at once. File systems share a journal commit between concurrent syncs.
	closers = 32
)

// CleanEpoch returns the broker epoch of the run that closed the folder cleanly, or -1. If that is not the run which
// the cluster saw last, the logs may lack records that it acknowledged.
func (d *Dir) CleanEpoch() int64 { return d.cleanEpoch }

// SetBrokerEpoch names this run, for a clean Close to record.
func (d *Dir) SetBrokerEpoch(epoch int64) { d.brokerEpoch.Store(epoch) }

func (d *Dir) takeCleanFile() error {
	content, err := d.root.ReadFile(cleanFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var clean struct{ BrokerEpoch int64 }
	if d.wasClean = true; json.Unmarshal(content, &clean) == nil {
		d.cleanEpoch = clean.BrokerEpoch
		d.SetBrokerEpoch(clean.BrokerEpoch) // a start that fails before it registers changes nothing
	}
	return d.root.Remove(cleanFile)
}

// Close syncs and closes every log, and unlocks the folder. If all are sound, the next start scans nothing.
func (d *Dir) Close() error {
	d.mu.Lock()
	// A folder that nobody opened is still as the previous broker left it.
	clean := d.wasClean || len(d.unopened) == 0
	d.mu.Unlock()
	if !d.stop() {
		return nil
	}

	logs := d.openLogs()
	err := d.checkpointAll(logs, manyLogs)
	var group errgroup.Group
	var unclean atomic.Bool
	group.SetLimit(closers)
	for _, l := range logs {
		group.Go(func() error {
			ok, err := l.finish(errDirClosed)
			if !ok {
				unclean.Store(true)
			}
			l.shut(errDirClosed, func() {})
			return err
		})
	}
	err = errors.Join(err, group.Wait(), d.tidy())
	if err == nil && clean && !unclean.Load() {
		err = d.root.Replace(cleanFile, fmt.Appendf(nil, cleanContent, d.brokerEpoch.Load()))
	}
	return errors.Join(err, d.lock.Close())
}

// Abandon is Close without a sync: it leaves the folder as a killed process would.
func (d *Dir) Abandon() error {
	if !d.stop() {
		return nil
	}
	for _, l := range d.openLogs() {
		l.shut(errDirClosed, func() {})
	}
	return d.lock.Close()
}

// stop ends the background work, and reports whether it was the first to.
func (d *Dir) stop() bool {
	d.mu.Lock()
	already := d.closed
	d.closed = true
	d.mu.Unlock()
	if !already {
		d.stopTicking()
		d.chores.stop()
	}
	return !already
}
