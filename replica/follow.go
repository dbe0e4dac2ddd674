package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/log"
)

// wanted says what to ask of a leader, if the replica follows it. A throttle may call for a pause first.
func (p *Partition) wanted(leader int32, now time.Time) (w peer.Wanted, pause time.Duration, follows bool) {
	m := p.manager
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.state.Leader != leader || slices.Contains(p.state.Damaged, m.self.ID) || p.log.Err() != nil {
		return peer.Wanted{}, 0, false
	}
	if p.throttles(p.settings.Load().throttledFollowers, m.self.ID) {
		pause = m.followerThrottle.owed(now)
	}
	bounds := p.log.Bounds()
	return peer.Wanted{
		PartitionID: p.id, LeaderEpoch: p.state.LeaderEpoch, LastEpoch: p.log.LastEpoch(), Offset: bounds.End, LogStart: bounds.Start,
	}, pause, true
}

// take acts on the leader's answer, unless the replica has moved on since it asked. What it appends is as durable as
// the topic demands, and what it cuts is gone for good, before the next fetch tells of it.
func (p *Partition) take(asked peer.Wanted, answer peer.Answer, now time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	bounds := p.log.Bounds()
	switch {
	case p.inEpoch(asked.LeaderEpoch) != nil || bounds.End != asked.Offset || p.log.LastEpoch() != asked.LastEpoch:
		return nil
	case errors.Is(answer.Err, kerr.OffsetOutOfRange) && (bounds.End < answer.LogStart || bounds.Start == bounds.End):
		p.highWatermark = answer.LogStart // the leader has deleted all that this replica holds, and more
		return p.log.Reset(answer.LogStart)
	case answer.Err != nil:
		return answer.Err
	case answer.Diverging != nil:
		return p.reconcile(*answer.Diverging, bounds)
	}

	appended, err := p.replicate(asked, answer, now)
	if err == nil && appended.NeedsSync {
		err = p.log.Sync(appended.End)
	}
	if err != nil {
		return err
	}
	if committed := min(answer.HighWatermark, appended.End); committed > p.highWatermark {
		p.commit(committed)
	}
	if start := min(answer.LogStart, p.highWatermark); start > bounds.Start {
		return p.log.DeleteBefore(start)
	}
	return nil
}

// inFreshTail reports whether a fetch asks for uncommitted records after others of this leader epoch. No CRC covers
// a batch's offset and epoch, and only there, where nothing is compacted yet, does a follower know what they must be.
// The leader checks all else that it sends.
func (p *Partition) inFreshTail(offset int64, lastEpoch int32, highWatermark int64) bool {
	return lastEpoch == p.state.LeaderEpoch && offset >= highWatermark
}

func (p *Partition) replicate(asked peer.Wanted, answer peer.Answer, now time.Time) (log.Appended, error) {
	records, next := answer.Records, asked.Offset
	gapless := p.inFreshTail(asked.Offset, asked.LastEpoch, answer.HighWatermark)
	for b := range batch.All(records) {
		// The leader's file may have been truncated and written again while these bytes were on their way.
		if b.LeaderEpoch() > p.state.LeaderEpoch {
			return log.Appended{}, kerr.UnknownLeaderEpoch
		}
		if gapless && b.BaseOffset() != next {
			return log.Appended{}, errcode.New(kerr.CorruptMessage, "the leader sent a batch of offset %d where %d is next", b.BaseOffset(), next)
		}
		next = b.LastOffset() + 1
	}
	if m := p.manager; p.throttles(p.settings.Load().throttledFollowers, m.self.ID) {
		m.followerThrottle.spend(len(records), now)
	}
	return p.log.Replicate(records, now)
}

// reconcile cuts the log back to the last epoch that it may share with the leader's, and never to the high watermark,
// which lags. If this log has nothing of that epoch, the next fetch finds the one before (KIP-101, KIP-279).
func (p *Partition) reconcile(leaders log.EpochEnd, bounds log.Bounds) error {
	cut := leaders.End
	if own := p.log.EndOfEpoch(leaders.Epoch); own.End >= 0 {
		cut = min(cut, own.End)
	}
	var err error
	switch {
	case cut < bounds.End:
		err = p.log.Truncate(cut)
	case bounds.Start == bounds.End: // only its memory of epochs differs
		err = p.log.Reset(cut)
	default:
		return fmt.Errorf("the leader says that the logs diverge at offset %d, where this one ends", cut)
	}
	end, logger := p.log.Bounds().End, p.manager.logger.With("topic", p.topic, "partition", p.id.Index)
	if end < p.highWatermark {
		logger.Warn("dropping committed records that the leader lacks", "from", end, "to", bounds.End)
		p.highWatermark = end
	} else {
		logger.Info("dropping records that were never committed", "from", end, "to", bounds.End)
	}
	p.notify(everyone)
	return err
}
