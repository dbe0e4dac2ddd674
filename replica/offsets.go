package replica

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/log"
)

// committed returns the high watermark, if this broker serves in that epoch and can read its log. It is not settled
// while it may be behind the one that the last leader told of.
func (p *Partition) committed(epoch int32) (highWatermark int64, settled bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(p.serving(epoch), p.log.ReadErr()); err != nil {
		return 0, false, err
	}
	return p.highWatermark, p.highWatermark >= p.tracker.EpochStart, nil
}

func (p *Partition) lastStable() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Stable(p.highWatermark)
}

// The timestamps that ask ListOffset for something other than a time.
const (
	Latest       int64 = -1
	Earliest     int64 = -2
	MaxTimestamp int64 = -3
)

// OffsetQuery asks for an offset by time.
type OffsetQuery struct {
	Timestamp   int64
	LeaderEpoch int32
	// ReadCommitted takes the last stable offset for the end.
	ReadCommitted bool
}

// ListOffset returns the first committed record at or after a timestamp. If there is none, all fields are -1.
func (p *Partition) ListOffset(q OffsetQuery) (log.Found, error) {
	none := log.Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1}
	end, settled, err := p.committed(q.LeaderEpoch)
	if err != nil {
		return none, err
	} else if q.ReadCommitted {
		end = p.lastStable()
	}
	var found log.Found
	switch q.Timestamp {
	case Latest:
		if !settled { // the end must never seem to go back (KIP-207)
			return none, kerr.OffsetNotAvailable
		}
		return log.Found{Offset: end, Timestamp: -1, LeaderEpoch: p.log.EpochAt(p.log.Bounds().End)}, nil
	case Earliest:
		start := p.LogStart()
		return log.Found{Offset: start, Timestamp: -1, LeaderEpoch: p.log.EpochAt(start)}, nil
	case MaxTimestamp:
		found, err = p.log.MaxTimestamp()
	default:
		found, err = p.log.OffsetForTime(q.Timestamp)
	}
	switch {
	case err != nil:
		return none, err
	case found.Offset >= 0 && found.Offset < end:
		return found, nil
	case !settled:
		return none, kerr.OffsetNotAvailable
	}
	return none, nil
}

// EndOfEpoch returns the latest epoch up to the one asked for, and the offset at which it ends.
func (p *Partition) EndOfEpoch(epoch, leaderEpoch int32) (log.EpochEnd, error) {
	if _, _, err := p.committed(leaderEpoch); err != nil {
		return log.EpochEnd{Epoch: -1, End: -1}, err
	}
	return p.log.EndOfEpoch(epoch), nil
}
