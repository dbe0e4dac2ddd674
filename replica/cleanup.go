package replica

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/log"
)

// horizon tells the log how far retention and compaction may go.
func (p *Partition) horizon() log.Horizon {
	p.mu.Lock()
	defer p.mu.Unlock()
	return log.Horizon{Committed: p.highWatermark, CompactedEverywhere: math.MaxInt64}
}

// DeleteRecords makes the records below an offset unreadable for good, and returns the new log start.
// The offset Latest stands for the high watermark.
func (p *Partition) DeleteRecords(offset int64) (int64, error) {
	highWatermark, err := p.committed(AnyEpoch)
	if offset == Latest {
		offset = highWatermark
	}
	switch settings := p.settings.Load().log; {
	case err != nil:
		return -1, err
	case settings.Compact && !settings.Delete:
		return -1, errcode.New(kerr.PolicyViolation, "cleanup.policy does not include delete")
	case offset < 0 || offset > highWatermark:
		return -1, errcode.New(kerr.OffsetOutOfRange, "offset %d is not from 0 to the high watermark, %d", offset, highWatermark)
	}
	if err := p.log.DeleteBefore(offset); err != nil {
		return -1, err
	}
	return p.LogStart(), nil
}
