//go:build compat

package parity

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random sequence")
	sequences = flag.Uint64("sequences", 4, "how many random sequences of each kind to run")
)

const stepsPerSequence = 250

// dice is a scenario with a seeded source of chance.
type dice struct {
	*scenario
	*rand.Rand
}

// step is one thing that a sequence may do next, as often as its weight says.
type step struct {
	weight int
	do     func()
}

// runSequences runs a sequence for each seed. It ends at its first mismatch, since all later ones may follow from that.
func runSequences(t *testing.T, prepare func(dice) []step) {
	t.Parallel()
	runSequencesFrom(t, begin, prepare)
}

func runSequencesFrom(t *testing.T, begin func(*testing.T) *scenario, prepare func(dice) []step) {
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			d := dice{begin(t), rand.New(rand.NewPCG(seed, 0))}
			var urn []func()
			for _, s := range prepare(d) {
				for range s.weight {
					urn = append(urn, s.do)
				}
			}
			for i := range stepsPerSequence {
				if pick(d, urn...)(); t.Failed() {
					t.Fatalf("at step %d; repeat it with -seed %d -sequences 1", i, seed)
				}
			}
		})
	}
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// sendAtAny is send at any version that both brokers serve, from the given one on.
func (d dice) sendAtAny(oldest int16, req kmsg.Request) kmsg.Response {
	d.t.Helper()
	shared := d.pair.shared(kmsg.Key(req.Key()))
	return d.sendAt(pick(d, shared[max(oldest-shared[0], 0):]...), req)
}
