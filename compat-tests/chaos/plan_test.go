//go:build compat

package chaos

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/history"
)

const (
	maxOverlap  = 3
	latestStart = 3 * time.Second
	longestHold = 5 * time.Second
)

// step is one fault of a round.
type step struct {
	fault
	victim      int32
	start, hold time.Duration
	random      *rand.Rand // its own, so that the steps may run at once
}

// strike runs the step from the round's beginning to its own end.
func (s step) strike(c *cluster) error {
	time.Sleep(s.start)
	c.note(history.Fault, "%s (broker %d)", s.name, s.victim)
	heal, err := s.inject(c, c.Broker(s.victim), s.random)
	if err == nil {
		time.Sleep(s.hold)
		c.note(history.Fault, "healing %s (broker %d)", s.name, s.victim)
		err = heal()
	}
	if err != nil {
		return fmt.Errorf("%s (broker %d): %w", s.name, s.victim, err)
	}
	return nil
}

// planner deals faults from a shuffled deck, so that even a short run meets most kinds.
type planner struct {
	random     *rand.Rand
	kinds      []fault
	deck       []fault
	lastVictim int32
}

func newPlanner(random *rand.Rand, pattern string) (*planner, error) {
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	kinds := slices.DeleteFunc(faults(), func(f fault) bool { return !wanted.MatchString(f.name) })
	if len(kinds) == 0 {
		return nil, fmt.Errorf("no fault matches %q", pattern)
	}
	return &planner{random: random, lastVictim: 1, kinds: kinds}, nil
}

func (p *planner) nextRound() (round []step) {
	for len(round) < maxOverlap {
		if len(p.deck) == 0 {
			p.deck = slices.Clone(p.kinds)
			p.random.Shuffle(len(p.deck), func(i, j int) { p.deck[i], p.deck[j] = p.deck[j], p.deck[i] })
		}
		next := p.plan(p.deck[0])
		for slices.ContainsFunc(round, next.sharesProcess) {
			next.victim = next.victim%brokers + 1
		}
		if slices.ContainsFunc(round, func(s step) bool { return s.uses&next.uses&(data|zooKeeper) != 0 }) {
			break
		}
		round, p.deck = append(round, next), p.deck[1:]
	}
	return round
}

func (p *planner) plan(f fault) step {
	// The worst cases are those that hit one broker twice, such as a power cut on a leader that was left alone.
	if p.random.IntN(2) == 0 {
		p.lastVictim = 1 + p.random.Int32N(brokers)
	}
	return step{
		fault: f, victim: p.lastVictim, random: rand.New(rand.NewPCG(p.random.Uint64(), 0)),
		start: time.Duration(p.random.Int64N(int64(latestStart))), hold: time.Duration(p.random.Int64N(int64(longestHold))),
	}
}

func (s step) sharesProcess(other step) bool {
	return s.victim == other.victim && s.uses&other.uses&process != 0
}
