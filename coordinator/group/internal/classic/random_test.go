package classic

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestInvariantsHoldUnderRandomEvents(t *testing.T) {
	states := map[State]int{}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, time.Duration(random.IntN(2))*time.Second, 2+random.IntN(3), 2)
			known := []string{""}
			w.observe = func(effects Effects) {
				for _, reply := range effects.Joins {
					known = append(known, reply.Result.MemberID)
				}
			}
			for range 300 {
				randomEvent(w, random, known[max(0, len(known)-4):])
				states[w.group.state]++
			}

			for len(w.writes) > 0 {
				w.settle(nil)
			}
			w.advance(time.Hour)
			if !w.group.Vacant() || len(w.open) > 0 || !w.group.Deadline().IsZero() {
				t.Fatalf("an hour of silence left %+v, %d open requests and deadline %v", w.group.Describe(), len(w.open), w.group.Deadline())
			}
		})
	}
	if len(states) != 4 || states[Stable] < 1000 {
		t.Errorf("the runs saw too little: %v", states)
	}
}

func randomEvent(w *world, random *rand.Rand, recent []string) {
	who := Identity{MemberID: recent[random.IntN(len(recent))]}
	if members := w.group.bySeniority(); len(members) > 0 && random.IntN(3) > 0 {
		who = members[random.IntN(len(members))].Identity
	} else if random.IntN(3) == 0 {
		who.InstanceID = new(fmt.Sprint("i", random.IntN(2)))
	}
	generation := w.group.generation - int32(count(random.IntN(10) == 0))
	switch n := random.IntN(100); {
	case n < 35:
		if random.IntN(4) == 0 {
			who.MemberID = ""
		}
		req := JoinRequest{
			Identity: who, ClientID: "c", ProtocolType: "consumer", RequireMemberID: random.IntN(2) == 0, CanSkipAssignment: random.IntN(2) == 0,
			SessionTimeout: 10 * time.Second, RebalanceTimeout: time.Duration(random.IntN(4)) * 5 * time.Second,
		}
		for range random.IntN(4) {
			req.Protocols = append(req.Protocols, Protocol{Name: fmt.Sprint("p", random.IntN(2)), Metadata: make([]byte, random.IntN(2))})
		}
		w.join(req)
	case n < 60:
		assignments := map[string][]byte{}
		for _, m := range w.group.bySeniority() {
			assignments[m.MemberID] = fmt.Append(nil, random.Int())
		}
		w.sync(SyncRequest{Identity: who, Generation: generation, Assignments: assignments})
	case n < 67:
		_ = w.group.Heartbeat(w.now, who, generation)
		w.took(Effects{})
	case n < 70:
		_, effects := w.group.Leave(w.now, []Departure{{Identity: who}})
		w.took(effects)
	case n < 80:
		w.advance(time.Duration(random.IntN(6000)) * time.Millisecond)
	case n < 81 && w.logged != nil:
		w.restart()
	case n < 84 && len(w.writes) > 0:
		w.settle(kerr.CoordinatorNotAvailable)
	case len(w.writes) > 0:
		w.settle(nil)
	}
}
