package isr

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

var histories = flag.Uint64("histories", 300, "how many seeds the simulation runs")

var (
	topicID   = uuid.UUID{1}
	brokerIDs = []int32{1, 2, 3, 4}
)

// simulation is the real controller and real trackers, for one partition. Every message, and every broker's sight of
// every commit, may be late by any number of steps.
type simulation struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    time.Time
	faulty bool

	history   []*metadata.Image
	brokers   map[int32]*broker
	inFlight  []func()
	reporting map[*process]bool

	serial    int
	committed []record
	copies    int // how many replicas are known to have got every committed record
}

func partitionIn(image *metadata.Image) *metadata.Partition {
	if t := image.Topic("t"); t != nil {
		return t.Partition(0)
	}
	return nil
}

func (s *simulation) image() *metadata.Image         { return s.history[len(s.history)-1] }
func (s *simulation) partition() *metadata.Partition { return partitionIn(s.image()) }
func (s *simulation) send(deliver func())            { s.inFlight = append(s.inFlight, deliver) }

func (s *simulation) commit(change func(*metadata.Draft)) {
	d := s.image().Edit()
	if change(d); d.Edited() {
		s.history = append(s.history, &d.Image)
	}
}

// try is commit for a change that may be refused.
func (s *simulation) try(change metadata.Change) {
	s.commit(func(d *metadata.Draft) { _ = d.Try(change) })
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), faulty: true,
		history: []*metadata.Image{metadata.Empty()}, brokers: map[int32]*broker{}, reporting: map[*process]bool{},
	}
	for _, id := range brokerIDs {
		s.brokers[id] = &broker{simulation: s, id: id, directory: uuid.New(), cleanEpoch: -1}
		s.brokers[id].start()
		s.brokers[id].unfence()
	}
	s.try(func(d *metadata.Draft) error {
		return controller.CreateTopic(d, controller.NewTopic{
			Name: "t", ID: topicID, Assignments: []controller.Assignment{{Replicas: s.someBrokers()}},
			Configs: map[string]string{config.MinInSyncReplicas.Name: s.someMinimum()},
		})
	})
	return s
}

func (s *simulation) someBrokers() []int32 {
	ids := slices.Clone(brokerIDs)
	s.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:[]int{2, 3, 3, 4}[s.random.IntN(4)]]
}

func (s *simulation) someMinimum() string { return []string{"1", "2", "2", "3"}[s.random.IntN(4)] }

func (b *broker) unfence() {
	b.try(func(d *metadata.Draft) error { return controller.Unfence(d, b.process.run) })
}

func (s *simulation) losses() (count int) {
	for _, b := range s.brokers {
		if b.lostIn != 0 {
			count++
		}
	}
	return count
}

// work is a step that a sound cluster takes too.
func (s *simulation) work() {
	b := s.brokers[brokerIDs[s.random.IntN(len(brokerIDs))]]
	switch n := s.random.IntN(100); {
	case n < 40 && len(s.inFlight) > 0:
		i := s.random.IntN(len(s.inFlight))
		deliver := s.inFlight[i]
		s.inFlight = slices.Delete(s.inFlight, i, i+1)
		deliver()
	case n < 40:
	case n < 42:
		s.try(controller.Settle)
	case b.process == nil:
		if n < 48 {
			b.start()
		}
	case n < 48:
		b.unfence()
	case n < 68:
		b.applyNext()
	case n < 84:
		b.fetch()
	case n < 94:
		b.report()
	case s.faulty:
		b.produce()
	}
}

// fault never loses data on as many replicas as are known to hold it.
func (s *simulation) fault() {
	b := s.brokers[brokerIDs[s.random.IntN(len(brokerIDs))]]
	switch n := s.random.IntN(20); {
	case n < 4:
		s.now = s.now.Add(maxLag * 2 / 3)
	case n < 7:
		s.commit(func(d *metadata.Draft) { controller.Fence(d, d.Broker(b.id).Incarnation) })
	case n < 8:
		s.try(controller.Rebalance)
	case n < 11:
		s.administer(n)
	case n < 12:
		for _, id := range brokerIDs {
			s.brokers[id].crash(s.random.IntN(2) == 0)
		}
	case b.process == nil:
	case n < 14:
		b.synced, b.cleanEpoch, b.process = len(b.log), b.process.run.Epoch, nil
	case n < 19:
		b.crash(n < 17)
	case b.lostIn != 0 || s.losses()+1 < s.copies:
		b.directory, b.log, b.synced, b.lostIn, b.process = uuid.New(), nil, 0, b.process.run.Epoch, nil
	}
}

func (b *broker) crash(powerCut bool) {
	if b.process != nil && powerCut && (b.lostIn != 0 || b.losses()+1 < b.copies) {
		b.log, b.lostIn = b.log[:b.synced+b.random.IntN(len(b.log)-b.synced+1)], b.process.run.Epoch
	}
	b.process = nil
}

// administer acts only while nothing is lost, since it may lower the number of copies on purpose.
func (s *simulation) administer(n int) {
	switch {
	case s.losses() > 0:
	case n == 8:
		edit := config.Edit{Name: config.MinInSyncReplicas.Name, Value: s.someMinimum()}
		s.try(func(d *metadata.Draft) error {
			return controller.AlterTopic(d, "t", controller.Alteration{Edits: []config.Edit{edit}})
		})
	case n == 9 || !s.partition().Reassigning():
		target := s.someBrokers()
		s.try(func(d *metadata.Draft) error {
			return controller.Reassign(d, controller.Reassignment{Topic: "t", Target: target})
		})
	default:
		s.copies = 1
		s.try(func(d *metadata.Draft) error { return controller.Reassign(d, controller.Reassignment{Topic: "t"}) })
	}
}

func startsWith(log, prefix []record) bool {
	return len(log) >= len(prefix) && slices.Equal(log[:len(prefix)], prefix)
}

// check goes by the ISR in the store, and by every high watermark that any broker believes in.
func (s *simulation) check() {
	image, p := s.image(), s.partition()
	for _, id := range brokerIDs {
		b := s.brokers[id]
		if b.process == nil {
			continue
		}
		if t := b.process.tracker; t != nil {
			b.process.highWatermark = t.HighWatermark
		}
		if b.process.highWatermark > b.end() {
			s.fail("broker %d has cut records below its high watermark", id)
		} else if visible := b.log[:b.process.highWatermark]; startsWith(visible, s.committed) {
			s.committed = visible
		} else if !startsWith(s.committed, visible) {
			s.fail("broker %d shows other records than were committed", id)
		}
	}
	for _, id := range slices.Concat(p.ISR, p.Eligible) {
		b, registered := s.brokers[id], image.Broker(id)
		if registered.Epoch > b.lostIn && registered.Lost == "" { // the store has taken the loss into account
			b.lostIn = 0
		}
		if b.lostIn == 0 && !startsWith(b.log, s.committed) {
			s.fail("broker %d can be elected, and lacks committed records", id)
		}
	}
	promised := min(p.MinISR, len(p.Replicas)-len(p.Removing))
	if s.copies = min(s.copies, promised); len(p.ISR) >= p.MinISR && s.losses() == 0 {
		s.copies = promised
	}
}

func (s *simulation) fail(format string, args ...any) {
	var story strings.Builder
	for _, image := range s.history[max(len(s.history)-25, 0):] {
		fmt.Fprintf(&story, "\n%+v", partitionIn(image))
	}
	for _, id := range brokerIDs {
		fmt.Fprintf(&story, "\n%+v has %v", *s.image().Broker(id), s.brokers[id].log)
	}
	s.t.Fatalf("seed %d: %s%s\ncommitted: %v", s.seed, fmt.Sprintf(format, args...), &story, s.committed)
}

func (s *simulation) healed() bool {
	p := s.partition()
	return !p.Reassigning() && len(p.ISR) == len(p.Replicas) && !slices.ContainsFunc(p.Replicas, func(id int32) bool {
		return !slices.Equal(s.brokers[id].log, s.committed)
	})
}

func TestEveryElectableReplicaHoldsEveryCommittedRecord(t *testing.T) {
	committed, byLongestLog := 0, 0
	for seed := range *histories {
		s := newSimulation(t, seed)
		calm := 15 + s.random.IntN(100)
		for range 3000 {
			if s.random.IntN(calm) == 0 {
				s.fault()
			} else {
				s.work()
			}
			s.check()
		}
		s.faulty = false
		for steps := 0; !s.healed(); steps++ {
			if steps == 50_000 {
				s.fail("the partition does not heal")
			}
			s.work()
			s.check()
		}
		committed += len(s.committed)
		if slices.ContainsFunc(s.history, func(image *metadata.Image) bool { return partitionIn(image) != nil && len(partitionIn(image).Ends) > 0 }) {
			byLongestLog++
		}
	}
	t.Logf("%d records were committed, and %d histories compared logs", committed, byLongestLog)
	if committed < 10*int(*histories) || byLongestLog < int(*histories)/10 {
		t.Error("that is too little to show anything")
	}
}
