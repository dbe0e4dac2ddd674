package replica

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

var (
	seeds     = flag.Uint64("seeds", 40, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("first-seed", 0, "the seed that the simulation begins with")
)

const faultySteps, healingSteps = 3000, 30_000

// simulation is four brokers and one partition, on fake disks and fake time. The brokers' members, controller,
// replicas and logs are real; the store and the network are not. Only one thing happens in a step, and the seed alone
// picks it.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	over   context.Context // has ended, for asking whether a wait would be over at once

	faulty     bool
	reckless   bool // more replicas may lose data than any promise covers
	steadiness int  // one message in so many is lost, one repeated and one very late

	store    store
	machines []*machine
	inFlight []message
	clients  clients

	committed []entry
	offsets   map[uint32]int64 // of the committed records, by serial number
	copies    int              // how many replicas are known to have got every one

	outcome
}

// outcome is all that a seed leads to.
type outcome struct {
	steps     int
	trace     uint64 // a hash of the state after each step
	story     []string
	reached   [occasions]int
	violation string
}

func simulate(t *testing.T, seed uint64, reckless bool) (o outcome) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{
			t: t, random: rand.New(rand.NewPCG(seed, 0)), over: ended(), reckless: reckless, store: store{image: metadata.Empty()},
			clients: clients{appended: map[metadata.Position]entry{}}, offsets: map[uint32]int64{},
		}
		defer s.stop()
		s.setUp()
		s.disturb()
		s.heal()
		o = s.outcome
	})
	return o
}

func (s *simulation) must(err error) {
	if err != nil {
		s.t.Helper()
		s.t.Fatal(err)
	}
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprint(s.steps, ": ")+fmt.Sprintf(format, args...))
}

func (s *simulation) setUp() {
	s.steadiness = 10 << s.random.IntN(5)
	for id := range int32(4) {
		m := &machine{simulation: s, id: id + 1, disk: disktest.New()}
		s.machines = append(s.machines, m)
		for m.start(false); !s.store.image.Live(m.id); settle() {
			s.deliverOne()
			settle()
			if m.process.talkToStore(); m.process.isReady() {
				m.process.join()
			}
		}
	}
	configs := map[string]string{config.MinInSyncReplicas.Name: s.someMinimum()}
	if s.random.IntN(5) == 0 {
		configs[config.FlushMessages.Name] = "1"
	}
	topic := controller.NewTopic{Name: "t", ID: uuid.UUID{1}, Configs: configs, Assignments: []controller.Assignment{{Replicas: s.someReplicas()}}}
	s.decide(func(d *metadata.Draft) error { return controller.CreateTopic(d, topic) })
}

// isReady lets the process's goroutines finish the step first.
func (p *process) isReady() bool {
	settle()
	return p.ready
}

func (s *simulation) disturb() {
	faults, calm := s.someFaults(), 20+s.random.IntN(100)
	for s.faulty = true; s.steps < faultySteps && s.violation == ""; s.endStep() {
		if p := s.someMachine().process; p != nil && p.ready && s.random.IntN(calm) == 0 {
			f := faults[s.random.IntN(len(faults))]
			s.tell("broker %d %s", p.id, f.name)
			f.strike(p)
		} else {
			s.work()
		}
	}
}

func (s *simulation) heal() {
	s.tell("the faults end")
	for s.faulty = false; s.violation == "" && !s.healed(); s.endStep() {
		if s.work(); s.steps == faultySteps+healingSteps {
			s.violate("the partition does not heal")
		}
	}
}

func (s *simulation) someMachine() *machine { return s.machines[s.random.IntN(len(s.machines))] }

// work is a step that a sound cluster takes too.
func (s *simulation) work() {
	m := s.someMachine()
	switch p, n := m.process, s.random.IntN(100); {
	case n < 15:
		s.deliverOne()
	case n < 17:
		s.decide(controller.Settle)
	case n < 20:
		time.Sleep(200 * time.Millisecond)
	case p == nil:
		if n < 28 {
			s.tell("broker %d starts", m.id)
			m.start(false)
		}
	case n < 42:
		p.talkToStore()
	case !p.ready:
	case n < 43:
		p.repair()
	case n < 48:
		p.join()
	case n < 53:
		p.tick()
	case n < 60:
		p.report()
	case n < 82:
		p.fetch()
	case n < 88:
		p.respond()
	case s.faulty:
		p.produce()
	}
}

// repair ends what ails a process.
func (p *process) repair() {
	switch {
	case p.cutOff:
		p.cutOff = false
	case p.diskFull || p.unreadable:
		p.end(true)
	case p.rot != nil && p.replica() != nil && !p.faulty:
		p.scrub()
	}
}

func (s *simulation) endStep() {
	settle()
	for _, m := range s.machines {
		if p := m.process; p != nil && p.gone() {
			if m.superseded {
				s.reached[supersededRun]++
			}
			p.end(true)
		}
	}
	s.machines = slices.DeleteFunc(s.machines, func(m *machine) bool { return m.superseded && m.process == nil })
	s.check()
	s.steps++
}

func (s *simulation) stop() {
	for _, m := range s.machines {
		if m.process != nil {
			m.process.end(false)
		}
	}
}

func TestEveryElectableReplicaHoldsEveryCommittedRecord(t *testing.T) {
	var reached [occasions]int
	steps := 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		o := simulate(t, seed, false)
		if o.violation != "" {
			t.Fatalf("seed %d: %s\nReplay it with -first-seed %[1]d -seeds 1. It ends:\n%[3]s", seed, o.violation, strings.Join(o.story[max(len(o.story)-40, 0):], "\n"))
		}
		steps += o.steps
		for i, count := range o.reached {
			reached[i] += count
		}
	}
	t.Logf("%10d steps in %d seeds", steps, *seeds)
	for i, count := range reached {
		if t.Logf("%10d %s", count, occasionNames[i]); count < int(*seeds)/20 {
			t.Errorf("too few %s to show anything", occasionNames[i])
		}
	}
}

func TestSeedOfTheSimulationReplaysExactly(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := *firstSeed; seed <= *firstSeed+*seeds/10; seed++ {
		first, second := simulate(t, seed, false), simulate(t, seed, false)
		if first.trace != second.trace || first.reached != second.reached || !slices.Equal(first.story, second.story) {
			t.Errorf("seed %d ran differently the second time", seed)
		}
		if traces[first.trace] {
			t.Errorf("seed %d has the trace of another", seed)
		}
		traces[first.trace] = true
	}
}

func TestSimulationSeesALossWhenTooManyReplicasLosePower(t *testing.T) {
	for seed := range uint64(20) {
		if strings.Contains(simulate(t, seed, true).violation, "lacks the committed record") {
			return
		}
	}
	t.Error("no seed lost a committed record")
}
