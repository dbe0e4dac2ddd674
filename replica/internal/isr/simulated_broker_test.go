package isr

import (
	"slices"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// record is unique by its serial number.
type record struct {
	epoch  int32
	serial int
}

// broker drives a Tracker as package replica does, with a slice for a log. It has no lease, so a deposed leader goes
// on until it sees that it is.
type broker struct {
	*simulation
	id int32

	// What outlasts a run.
	directory  uuid.UUID
	log        []record
	synced     int
	cleanEpoch int64

	process *process // nil while it is down
	lostIn  int64    // the epoch of the run that lost records, until a later one is in sync
}

type process struct {
	run           metadata.Incarnation
	seen          int // an index into the simulation's history
	state         *metadata.Partition
	tracker       *Tracker
	highWatermark int64
	sessions      map[metadata.Incarnation]*Contact
}

func (b *broker) end() int64 { return int64(len(b.log)) }

func (b *broker) lastEpoch() int32 {
	if len(b.log) == 0 {
		return -1
	}
	return b.log[len(b.log)-1].epoch
}

// endOfEpoch returns the latest epoch up to the given one, and where it ends.
func (b *broker) endOfEpoch(epoch int32) (int32, int64) {
	for i, r := range slices.Backward(b.log) {
		if r.epoch <= epoch {
			return r.epoch, int64(i + 1)
		}
	}
	return -1, 0
}

func (b *broker) start() {
	p := &process{sessions: map[metadata.Incarnation]*Contact{}}
	b.commit(func(d *metadata.Draft) {
		p.run = controller.Register(d, metadata.Broker{Incarnation: metadata.Incarnation{ID: b.id}, Directory: b.directory}, b.cleanEpoch)
	})
	b.process, b.cleanEpoch, p.seen = p, -1, len(b.history)-2
	b.applyNext()
}

func (b *broker) applyNext() {
	p := b.process
	if p.seen == len(b.history)-1 {
		return
	}
	p.seen++
	image, old := b.history[p.seen], p.state
	if p.state = partitionIn(image); p.state == nil || !slices.Contains(p.state.Replicas, b.id) {
		p.state, p.tracker, p.highWatermark, b.log, b.synced = nil, nil, 0, nil, 0
		return
	}
	if old == nil || old.LeaderEpoch != p.state.LeaderEpoch {
		// A real broker settles its restart before it opens its logs.
		if p.tracker = nil; p.state.Leader == b.id && image.Broker(b.id).Lost == "" {
			p.tracker = Lead(p.highWatermark, b.end(), maxLag)
		}
	}
	if p.tracker != nil {
		p.tracker.Update(p.state, image.LiveRun, b.now)
	}
}

func (b *broker) produce() {
	if p := b.process; p.tracker != nil {
		b.serial++
		b.log = append(slices.Clip(b.log), record{p.state.LeaderEpoch, b.serial})
		p.tracker.Appended(b.end())
		p.tracker.Durable(b.end(), b.now)
	}
}

func (b *broker) fetch() {
	p := b.process
	if p.state == nil || p.state.Leader == b.id || p.state.Leader == metadata.NoBroker {
		return
	}
	leader, epoch, offset, lastEpoch := b.brokers[p.state.Leader], p.state.LeaderEpoch, b.end(), b.lastEpoch()
	answer := func(take func()) {
		b.send(func() {
			if b.process == p && p.state != nil && p.state.LeaderEpoch == epoch && b.end() == offset && b.lastEpoch() == lastEpoch {
				take()
			}
		})
	}
	b.send(func() {
		l := leader.process
		if l == nil || l.tracker == nil || l.state.LeaderEpoch != epoch || !slices.Contains(l.state.Replicas, b.id) {
			return
		}
		if shared, end := leader.endOfEpoch(lastEpoch); shared < lastEpoch || end < offset {
			answer(func() {
				_, own := b.endOfEpoch(shared)
				b.log = b.log[:min(end, own)]
				b.synced = len(b.log)
			})
			return
		}
		if l.sessions[p.run] == nil {
			l.sessions[p.run] = &Contact{Run: p.run}
		}
		l.sessions[p.run].Heard(b.now)
		l.tracker.Fetched(Fetch{Contact: l.sessions[p.run], Live: b.history[l.seen].LiveRun(p.run), End: offset}, b.now)
		records, highWatermark := leader.log[offset:min(leader.end(), offset+1+b.random.Int64N(8))], l.tracker.HighWatermark
		answer(func() {
			b.log = slices.Concat(b.log, records)
			p.highWatermark = max(p.highWatermark, min(highWatermark, b.end()))
		})
	})
}

func (b *broker) report() {
	p := b.process
	if p.state == nil {
		return
	}
	tracker := p.tracker
	r := metadata.Report{Topic: topicID, From: p.run, LeaderEpoch: p.state.LeaderEpoch, Epoch: p.state.Epoch}
	switch {
	case tracker != nil && tracker.Review(b.now) != nil:
		r.Kind, r.ISR, r.Joining = metadata.ReportISR, tracker.proposal.ISR, tracker.proposal.Joining
	case p.state.Leader == metadata.NoBroker && slices.Contains(p.state.LastKnown, b.id):
		r.Kind = metadata.ReportEnd
		r.End = metadata.LogEnd{Position: metadata.Position{Epoch: b.lastEpoch(), Offset: b.end()}, Waited: b.random.IntN(2) == 0}
	default:
		return
	}
	if b.reporting[p] { // a broker has one report under way for a partition
		return
	}
	b.reporting[p] = true
	b.send(func() {
		b.commit(func(d *metadata.Draft) { controller.Hear(d, r) })
		heard, replyLost := len(b.history)-1, b.faulty && b.random.IntN(3) == 0
		b.send(func() {
			if delete(b.reporting, p); replyLost || b.process != p {
				return
			}
			for p.seen < heard {
				b.applyNext()
			}
			if r.Kind == metadata.ReportISR && p.tracker == tracker {
				tracker.Refused(r.Epoch)
			}
		})
	})
}
