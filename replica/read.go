package replica

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica/internal/isr"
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

	Reader
	// LogStart is where a follower's log starts.
	LogStart int64
}

// Reader is who fetches.
type Reader struct {
	// Follower is nil for a consumer.
	Follower *Follower
	// ReadCommitted stops at the last stable offset, and lists the aborted transactions.
	ReadCommitted bool
	// AnyReplica lets a consumer read from a follower (KIP-392).
	AnyReplica bool
	// Rack, if set, has a leader send the consumer to a follower in that rack.
	Rack string
}

// Follower is another broker's fetch session. Its fetches tell a leader how far it has come.
type Follower struct{ contact isr.Contact }

// NewFollower begins a session of a run.
func NewFollower(run metadata.Incarnation) *Follower { return &Follower{isr.Contact{Run: run}} }

// Heard notes that a fetch has arrived, which counts for every partition that it watches.
func (f *Follower) Heard() { f.contact.Heard(time.Now()) }

// Answered notes that the fetch is being answered.
func (f *Follower) Answered() { f.contact.Answered(time.Now()) }

// Fetched is what a read found. The caller releases Records.
type Fetched struct {
	Records disk.Range
	// More says that the reader could have had more at once.
	More bool
	// Throttled says that a follower can have more later.
	Throttled               bool
	LogStart, HighWatermark int64
	// LastStable is where the oldest transaction begins that a failover could still find open.
	LastStable int64
	Aborted    []log.Aborted
	// Diverging, if set, is where the reader's history leaves ours. There are no records then.
	Diverging *log.EpochEnd
	// Nearer, if set, is the broker that a consumer should read from instead. There are no records then.
	Nearer *int32

	traffic  *traffic
	throttle *throttle
	verify   bool
	repeats  *repeats // with the offset that was read, for a consumer
	offset   int64
}

// CountAsSent adds the records to the traffic of consumers, or of a throttle. A fetch that waits reads many times,
// and sends once.
func (f Fetched) CountAsSent() {
	if f.traffic != nil {
		f.traffic.bytesOut.Add(int64(f.Records.Len()))
		f.repeats.sent(f.offset)
	} else if f.throttle != nil {
		f.throttle.spend(f.Records.Len(), time.Now())
	}
}

// LogStart returns the first offset that can be read.
func (p *Partition) LogStart() int64 { return p.log.Bounds().Start }

// Read returns committed records to a consumer, and any to a follower. With OFFSET_OUT_OF_RANGE it still gives the
// log's start.
func (p *Partition) Read(o ReadOptions) (Fetched, error) {
	fetched, err := p.admit(o)
	if err != nil || fetched.Diverging != nil || fetched.Nearer != nil || fetched.Throttled {
		return fetched, err
	}
	limit := fetched.HighWatermark
	if o.Follower != nil {
		limit = math.MaxInt64
	} else if o.ReadCommitted {
		limit = fetched.LastStable
	}
	slice, err := p.log.Read(log.ReadOptions{
		Offset: o.Offset, Limit: limit, MaxBytes: o.MaxBytes, AtLeastOne: o.AtLeastOne, WithAborted: o.ReadCommitted, Verify: fetched.verify,
	})
	fetched.Records, fetched.More, fetched.Aborted = slice.Records, slice.More, slice.Aborted
	return fetched, err
}

// admit is the part of a read that needs the lock.
func (p *Partition) admit(o ReadOptions) (Fetched, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.mayRead(o); err != nil {
		return Fetched{}, err
	}
	bounds := p.log.Bounds()
	fetched := Fetched{LogStart: bounds.Start, HighWatermark: max(p.highWatermark, bounds.Start)}
	fetched.LastStable = p.log.Stable(fetched.HighWatermark)
	if o.LastFetchedEpoch != AnyEpoch {
		end := p.log.EndOfEpoch(o.LastFetchedEpoch)
		if end.End < 0 || o.Offset < bounds.Start {
			return fetched, kerr.OffsetOutOfRange
		}
		if end.Epoch < o.LastFetchedEpoch || end.End < o.Offset { // such a fetch is no progress
			fetched.Diverging = new(end)
			return fetched, nil
		}
	}
	switch {
	case o.Offset < bounds.Start || o.Offset > bounds.End: // the log says so
	case o.Follower != nil:
		p.fetchedBy(o, &fetched, bounds)
	default:
		fetched.traffic, fetched.repeats, fetched.offset, fetched.Nearer = p.traffic, &p.repeats, o.Offset, p.nearer(o)
		// The last replica in sync serves more with one bad batch than offline.
		fetched.verify = len(p.state.ISR) > 1 && p.repeats.suspicious(o.Offset, time.Now())
	}
	return fetched, nil
}

func (p *Partition) mayRead(o ReadOptions) (err error) {
	switch {
	case o.Follower != nil: // it needs no lease, since followers are one way to get one
		id := o.Follower.contact.Run.ID
		if err = p.leading(o.LeaderEpoch); err == nil && (id == p.state.Leader || !slices.Contains(p.state.Replicas, id)) {
			if err = kerr.NotLeaderForPartition; o.LeaderEpoch != AnyEpoch {
				err = kerr.UnknownLeaderEpoch // a reassignment may be on its way here
			}
		}
		if err != nil && p.tracker != nil {
			p.tracker.Left(&o.Follower.contact)
		}
	case o.AnyReplica && p.tracker == nil:
		// One outside the ISR may lack what the consumer has read, which must not pass for a truncated log.
		if err = p.inEpoch(o.LeaderEpoch); err == nil && (!slices.Contains(p.state.ISR, p.manager.self.ID) || !p.manager.leased(time.Now())) {
			err = p.notLeader()
		}
	default:
		err = p.serving(o.LeaderEpoch)
	}
	return cmp.Or(err, p.log.ReadErr())
}

// fetchedBy takes a follower's fetch as word that it holds everything before the offset.
func (p *Partition) fetchedBy(o ReadOptions, fetched *Fetched, bounds log.Bounds) {
	m, now, contact := p.manager, time.Now(), &o.Follower.contact
	p.tracker.Fetched(isr.Fetch{Contact: contact, Live: m.live(contact.Run), LogStart: o.LogStart, End: o.Offset}, now)
	if p.advance(); p.deleted.Offset > 0 {
		p.wakeWaiters()
	}
	fetched.verify = !p.inFreshTail(o.Offset, o.LastFetchedEpoch, p.highWatermark) // it could copy a bad header
	if !slices.Contains(p.state.ISR, contact.Run.ID) {
		fetched.verify = true // or refuse bad bytes for ever
		p.review(now)
	}
	fetched.HighWatermark = p.highWatermark
	if p.throttles(p.settings.Load().throttledLeaders, contact.Run.ID) {
		fetched.throttle = &m.leaderThrottle
		fetched.Throttled = o.Offset < bounds.End && m.leaderThrottle.owed(now) > 0
	}
}

// nearer picks the longest log in the consumer's rack among the ISR, unless the leader is in that rack.
func (p *Partition) nearer(o ReadOptions) (best *int32) {
	if o.Rack == "" || p.tracker == nil {
		return nil
	}
	image := p.manager.image.Load()
	inRack := func(id int32) bool { return image.Live(id) && image.Broker(id).Rack == o.Rack }
	if inRack(p.state.Leader) {
		return nil
	}
	end := o.Offset - 1
	for _, f := range p.tracker.Followers() {
		if f.LogStart <= o.Offset && f.End > end && slices.Contains(p.state.ISR, f.ID) && inRack(f.ID) {
			best, end = new(f.ID), f.End
		}
	}
	return best
}

// Replay yields the whole log, for a coordinator that takes the partition over. A batch is valid until the next.
func (p *Partition) Replay() iter.Seq2[batch.Batch, error] { return p.log.Batches(p.LogStart()) }
