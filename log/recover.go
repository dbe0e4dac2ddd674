package log

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
)

// recovery brings a log back from its folder. It first reads all that it needs, and writes only if none of it is
// damaged. Nobody else has the log yet.
type recovery struct {
	*contents
	log *Log

	gapsBelow int64           // from here on a gap in the offsets is a changed header, or a segment that was lost
	known     int             // segments that came from the manifest
	unread    []int64         // bases of the .log files that the log does not have
	torn      *segment.Damage // why the scan stopped early
}

// recover returns an error if the log must not be read. One that could not be repaired is closed to appends.
func (l *Log) recover(c *contents, recoveryPoint int64) error {
	l.moveInto(c.folder)
	l.activeSinceMs, l.jitter = time.Now().UnixMilli(), rand.Float64()
	l.epochs, l.recoveryPoint = c.epochs, recoveryPoint
	if c.hasManifest {
		l.recoveryPoint = max(recoveryPoint, c.manifest.End())
	}
	r := &recovery{contents: c, log: l, unread: c.bases}
	l.hasStartFile, l.startInFile = slices.Contains(c.names, checkpoint.StartFile), c.start
	switch {
	case c.hasManifest:
		l.start, l.compaction, r.gapsBelow = c.manifest.Start, c.manifest.Compaction, c.manifest.End()
		if l.hasStartFile {
			r.gapsBelow = l.recoveryPoint
		}
	case l.hasStartFile:
		l.start, r.gapsBelow = c.start, math.MaxInt64
	}
	if c.hasEpochs && c.hasProducers {
		r.believeManifest()
	} else if l.recoveryPoint > 0 {
		l.dir.logger.Warn("a log lacks its manifest, snapshot or epochs, and is scanned in full", "log", l.name.String())
	}
	if err := r.scan(); err != nil {
		return err
	}
	if err := r.judge(); err != nil {
		return err
	}
	if len(l.segments) > 0 {
		l.start = max(l.start, l.segments[0].Base())
	}
	l.start = min(l.start, l.end)
	l.epochs.DropFrom(l.end)
	l.namesUnsynced = !l.dir.wasClean
	if err := r.repair(); err != nil {
		err = l.syncFailed(err)
		l.appendErr, l.syncErr = err, err // even for want of a descriptor, since nothing would finish the repair
	}
	l.startFlushTimer()
	return nil
}

func (r *recovery) believeManifest() {
	l := r.log
	for _, summary := range r.manifest.Segments {
		l.segments = append(l.segments, segment.Open(l.home, summary))
	}
	l.end, r.known = r.manifest.End(), len(l.segments)
	l.saved = saved{exists: true, end: l.end, snapshot: len(r.manifest.Producers) > 0}
	l.producers = producer.NewTable(r.producers, r.manifest.Past)
	l.countProducers()
	l.unsettled.Store(!l.producers.Settled())
	last, _ := slices.BinarySearch(r.bases, l.active().Base())
	r.unread = r.bases[last+1:]
}

// scan adds the batches that follow the log's end, up to the first that is not right.
func (r *recovery) scan() error {
	l := r.log
	for {
		// After a crash even a segment that did not grow may have index entries to lose.
		if len(l.segments) > 0 && (!l.dir.wasClean || r.sizes[l.active().Base()] > l.active().Summary().Size) {
			if err := l.prepareAborts(); err != nil {
				return err
			}
			err := l.active().Recover(r.sizes[l.active().Base()], r.gapsBelow, l.activeSinceMs, r.accept)
			if damage, ok := errors.AsType[*segment.Damage](err); ok && damage.Offset >= l.end {
				r.torn = damage
				return nil
			}
			if err != nil {
				return err
			}
		}
		if len(r.unread) == 0 {
			return nil
		}
		if next := r.unread[0]; l.end < next && next <= r.gapsBelow {
			if len(l.segments) > 0 {
				l.active().EndAt(next)
			}
			l.end = next
		}
		if r.unread[0] != l.end {
			r.torn = &segment.Damage{File: r.logPath(r.unread[0]), Offset: l.end, Cause: "the segments before it end elsewhere"}
			return nil
		}
		l.segments, r.unread = append(l.segments, segment.Unindexed(l.home, l.end, l.producers.OpenSince(l.end))), r.unread[1:]
	}
}

// accept checks a batch's leader epoch, which the CRC leaves out, and takes the batch in.
func (r *recovery) accept(header batch.Batch) error {
	l := r.log
	if !r.hasEpochs {
		l.epochs.Begin(header.LeaderEpoch(), header.BaseOffset())
	}
	if want := l.epochs.At(header.BaseOffset()); header.LeaderEpoch() != want || want == epoch.Unknown {
		return fmt.Errorf("a batch has leader epoch %d, where %s has %d", header.LeaderEpoch(), epoch.FileName, want)
	}
	l.advance(header, l.activeSinceMs)
	return nil
}

// judge tells a torn tail, which is to be expected, from damage in what was synced.
func (r *recovery) judge() error {
	l := r.log
	switch {
	case r.torn != nil && (l.end < l.recoveryPoint || l.dir.wasClean):
		return r.torn
	case l.end < l.recoveryPoint:
		damage := &segment.Damage{File: r.logPath(l.end), Offset: l.end}
		if len(l.segments) > 0 {
			damage.File, damage.Position = r.logPath(l.active().Base()), l.active().Summary().Size
		}
		damage.Cause = fmt.Sprintf("the log ends here, and was synced up to offset %d", l.recoveryPoint)
		return damage
	default:
		return nil
	}
}

// repair makes the folder agree with what the scan found.
func (r *recovery) repair() error {
	for _, step := range []func() error{r.cutTornTail, r.writeIndexes, r.writeSmallFiles, r.writeAfterFailedSync, r.removeLeftovers} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// cutTornTail is durable before any new batch is written, or the old bytes could come back behind it.
func (r *recovery) cutTornTail() error {
	l := r.log
	if r.torn == nil {
		return nil
	}
	l.dir.logger.Warn("cut off the end of a log, which a crash had torn before it was synced", "log", l.name.String(),
		"file", r.torn.File, "position", r.torn.Position, "offset", l.end, "cause", r.torn.Cause, "segments_removed", len(r.unread))
	for _, base := range r.unread {
		if err := segment.Remove(r.folder, base); err != nil {
			return err
		}
	}
	if err := r.folder.Sync(); err != nil || len(l.segments) == 0 {
		return err
	}
	return l.active().Trim()
}

// scanned returns the segments that the scan may have read.
func (r *recovery) scanned() []*segment.Segment { return r.log.segments[max(r.known-1, 0):] }

func (r *recovery) writeIndexes() error {
	for _, seg := range r.scanned() {
		write := seg.Seal
		if seg == r.log.active() {
			write = seg.FlushIndexes
		}
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) syncHadFailed() bool { return slices.Contains(r.names, syncFailedFile) }

func (r *recovery) writeSmallFiles() error {
	if !r.hasTopicID || r.syncHadFailed() {
		if err := r.folder.Replace(checkpoint.TopicIDFile, checkpoint.EncodeTopicID(r.log.topicID)); err != nil {
			return err
		}
	}
	if r.log.end > 0 && (!r.hasEpochs || r.syncHadFailed()) {
		return r.folder.Replace(epoch.FileName, r.log.epochs.Encode())
	}
	return nil
}

// writeAfterFailedSync dirties the pages that a failed sync may have left in memory only.
func (r *recovery) writeAfterFailedSync() error {
	if !r.syncHadFailed() {
		return nil
	}
	for i, seg := range r.scanned() {
		var from int64
		if i == 0 && r.known > 0 {
			from = r.manifest.Segments[r.known-1].Size
		}
		if err := seg.Rewrite(from); err != nil {
			return err
		}
	}
	return r.folder.Remove(syncFailedFile)
}

// removeLeftovers removes what a crash during a checkpoint or a swap left behind.
func (r *recovery) removeLeftovers() error {
	l := r.log
	leftovers := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return !r.leftover(name) })
	// A killed broker's last manifest may not be durable yet, and neither then is the start that it moved.
	movedStart := !l.dir.wasClean && len(l.segments) > 0 && l.start > l.segments[0].Base()
	if len(leftovers) > 0 || movedStart {
		if err := r.folder.Sync(); err != nil {
			return err
		}
	}
	for _, name := range leftovers {
		if err := r.folder.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) leftover(name string) bool {
	if offset, ok := segment.ParseName(name, producer.SnapshotSuffix); ok {
		return !r.log.saved.snapshot || offset != r.log.saved.end
	}
	if base, ok := segment.ParseName(name, segment.AbortsSuffix); ok && !slices.Contains(r.unread, base) {
		i := r.log.segmentAt(base)
		return i < 0 || r.log.segments[i].Base() != base || r.log.segments[i].Transactions().Aborts.Entries == 0
	}
	if base, ok := segment.BaseOf(name); ok {
		return r.superseded(base)
	}
	return segment.Transient(name) || strings.HasSuffix(name, disk.TempSuffix)
}
