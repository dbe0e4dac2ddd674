package replica

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log"
)

// ReadOptions say what a fetch wants of one partition.
type ReadOptions struct {
	Offset int64
	// LeaderEpoch is the epoch that the reader believes in, or AnyEpoch.
	LeaderEpoch int32
	// LastFetchedEpoch is the epoch of the record before Offset as the reader has it, or AnyEpoch.
	LastFetchedEpoch int32
	MaxBytes         int
	// AtLeastOne returns the first batch even if it is above MaxBytes.
	AtLeastOne bool
}

// Fetched is what a read found. The caller releases Records.
type Fetched struct {
	Records disk.Range
	// More says that the reader could have had more at once.
	More                    bool
	LogStart, HighWatermark int64
	// Diverging, if set, is where the reader's history leaves ours. There are no records then.
	Diverging *log.EpochEnd

	traffic *traffic
}

// CountAsSent adds the records to their topic's traffic. A fetch that waits reads many times, and sends once.
func (f Fetched) CountAsSent() { f.traffic.bytesOut.Add(int64(f.Records.Len())) }

// committed returns the high watermark, if this broker leads in that epoch and can read its log.
func (p *Partition) committed(epoch int32) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.leading(epoch); err != nil {
		return 0, err
	}
	return p.highWatermark, p.log.ReadErr()
}

// LogStart returns the first offset that can be read.
func (p *Partition) LogStart() int64 { return p.log.Bounds().Start }

// Read returns committed records.
func (p *Partition) Read(o ReadOptions) (Fetched, error) {
	highWatermark, err := p.committed(o.LeaderEpoch)
	if err != nil {
		return Fetched{}, err
	}
	fetched := Fetched{LogStart: p.LogStart(), HighWatermark: highWatermark, traffic: p.traffic}
	if o.LastFetchedEpoch != AnyEpoch {
		end := p.log.EndOfEpoch(o.LastFetchedEpoch)
		if end.End < 0 || o.Offset < fetched.LogStart {
			return Fetched{}, kerr.OffsetOutOfRange
		}
		if end.Epoch < o.LastFetchedEpoch || end.End < o.Offset {
			fetched.Diverging = new(end)
			return fetched, nil
		}
	}
	slice, err := p.log.Read(log.ReadOptions{Offset: o.Offset, Limit: highWatermark, MaxBytes: o.MaxBytes, AtLeastOne: o.AtLeastOne})
	fetched.Records, fetched.More = slice.Records, slice.More
	return fetched, err
}

// Replay yields the whole log, for a coordinator that takes the partition over. A batch is valid until the next.
func (p *Partition) Replay() iter.Seq2[batch.Batch, error] { return p.log.Batches(p.LogStart()) }

// The timestamps that ask ListOffset for something other than a time.
const (
	Latest       int64 = -1
	Earliest     int64 = -2
	MaxTimestamp int64 = -3
)

// ListOffset returns the first committed record at or after a timestamp. If there is none, all fields are -1.
func (p *Partition) ListOffset(timestamp int64, leaderEpoch int32) (log.Found, error) {
	none := log.Found{Offset: -1, Timestamp: -1, LeaderEpoch: -1}
	highWatermark, err := p.committed(leaderEpoch)
	if err != nil {
		return none, err
	}
	var found log.Found
	switch timestamp {
	case Latest:
		return log.Found{Offset: highWatermark, Timestamp: -1, LeaderEpoch: p.log.EpochAt(p.log.Bounds().End)}, nil
	case Earliest:
		start := p.LogStart()
		return log.Found{Offset: start, Timestamp: -1, LeaderEpoch: p.log.EpochAt(start)}, nil
	case MaxTimestamp:
		found, err = p.log.MaxTimestamp()
	default:
		found, err = p.log.OffsetForTime(timestamp)
	}
	if err != nil || found.Offset >= highWatermark {
		return none, err
	}
	return found, nil
}

// EndOfEpoch returns the latest epoch up to the one asked for, and the offset at which it ends.
func (p *Partition) EndOfEpoch(epoch, leaderEpoch int32) (log.EpochEnd, error) {
	if _, err := p.committed(leaderEpoch); err != nil {
		return log.EpochEnd{Epoch: -1, End: -1}, err
	}
	return p.log.EndOfEpoch(epoch), nil
}
