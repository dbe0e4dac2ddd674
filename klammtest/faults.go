package klammtest

import (
	"time"

	"github.com/klamm/klamm/internal/faults"
)

// Fault says what to do to which of the clients' requests. Set one of Error, Delay, Disconnect and LoseReply.
type Fault struct {
	// These choose the requests, and one that is empty matches all. API is a name such as Produce, and Client a client.id.
	API, Client, Topic string
	Broker             int

	// Error, such as NOT_ENOUGH_REPLICAS, is the answer, and the request is not carried out.
	Error string
	Delay time.Duration
	// Disconnect closes the connection before the request is carried out, and LoseReply afterwards.
	Disconnect, LoseReply bool

	// Times, if above 0, bounds the hits. Chance, if above 0, is that of a hit, by a sequence that Seed fixes.
	Times  int
	Chance float64
	Seed   uint64
}

// Injected is a fault in force.
type Injected struct {
	set *faults.Set
	id  int
}

// Inject adds a fault. A request suffers from the first that hits it.
func (c *Cluster) Inject(f Fault) Injected {
	c.t.Helper()
	rule := faults.Rule{
		API: f.API, Client: f.Client, Topic: f.Topic, Broker: int32(f.Broker),
		Error: f.Error, DelayMillis: f.Delay.Milliseconds(), Times: f.Times, Chance: f.Chance, Seed: f.Seed,
	}
	chosen := 0
	for action, set := range map[string]bool{faults.Error: f.Error != "", faults.Delay: f.Delay != 0, faults.Disconnect: f.Disconnect, faults.LoseReply: f.LoseReply} {
		if set {
			rule.Action, chosen = action, chosen+1
		}
	}
	if chosen != 1 {
		c.t.Fatal("klammtest: a fault has one of Error, Delay, Disconnect and LoseReply")
	}
	return c.inject(rule)
}

// Stall keeps a broker from fetching as a follower, until that is removed.
func (c *Cluster) Stall(id int) Injected {
	c.t.Helper()
	return c.inject(faults.Rule{Action: faults.Stall, Broker: int32(id)})
}

func (c *Cluster) inject(rule faults.Rule) Injected {
	c.t.Helper()
	rule, err := c.faults.Add(rule)
	c.check(err)
	return Injected{&c.faults, rule.ID}
}

// Pose offers clients only the versions of an older Kafka, such as 2.8. With "" it offers all again.
func (c *Cluster) Pose(release string) {
	c.t.Helper()
	c.check(c.faults.Pose(release))
}

// Hits returns how many requests have suffered from it, or 0 once it is removed.
func (i Injected) Hits() int {
	for _, rule := range i.set.Rules() {
		if rule.ID == i.id {
			return rule.Hits
		}
	}
	return 0
}

// Remove ends it, and lets go of the requests that it holds.
func (i Injected) Remove() { i.set.Remove(i.id) }
