//go:build compat

package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
	"github.com/klamm/klamm/compat-tests/internal/network"
)

// resource is what two faults of a round cannot both use.
type resource int

const (
	process   resource = 1 << iota // of the victim
	data                           // of any broker
	zooKeeper                      // its process
)

const maxStarts = 3

type injector func(c *cluster, victim *harness.Broker, random *rand.Rand) (heal func() error, err error)

type fault struct {
	name   string
	uses   resource
	inject injector
}

func faults() []fault {
	all := []fault{
		{"kill", process, func(_ *cluster, b *harness.Broker, _ *rand.Rand) (func() error, error) {
			b.Kill()
			return restarter(b), nil
		}},
		{"stop", process, func(_ *cluster, b *harness.Broker, _ *rand.Rand) (func() error, error) { return restarter(b), b.Stop() }},
		{"freeze", process, func(_ *cluster, b *harness.Broker, _ *rand.Rand) (func() error, error) { return b.Thaw, b.Freeze() }},

		{"power-cut", process | data, cutPower},
		{"wipe", process | data, func(_ *cluster, b *harness.Broker, _ *rand.Rand) (func() error, error) { return restarter(b), b.Wipe() }},
		{"bit-flip", process | data, flipBit},

		{"partition-from-all", 0, cut(func(v network.Node, _ *rand.Rand) links { return both(v, append(peers(v), network.ZooKeeper)...) })},
		{"partition-from-peers", 0, cut(func(v network.Node, _ *rand.Rand) links { return both(v, peers(v)...) })},
		{"partition-in-halves", 0, cut(halves)},
		{"one-way-peers", 0, cut(func(v network.Node, r *rand.Rand) links { return oneWay(r, v, peers(v)[r.IntN(brokers-1):]...) })},
		{"one-way-clients", 0, cut(func(v network.Node, r *rand.Rand) links { return oneWay(r, v, network.Clients) })},
		{"one-way-zookeeper", 0, cut(func(v network.Node, r *rand.Rand) links { return oneWay(r, v, network.ZooKeeper) })},

		{"zookeeper-expiry", 0, expireSession},
		{"zookeeper-kill", zooKeeper, func(c *cluster, _ *harness.Broker, _ *rand.Rand) (func() error, error) {
			c.ZooKeeper.Kill()
			return c.ZooKeeper.Start, nil
		}},
		{"zookeeper-freeze", zooKeeper, func(c *cluster, _ *harness.Broker, _ *rand.Rand) (func() error, error) {
			return c.ZooKeeper.Servers[0].Thaw, c.ZooKeeper.Servers[0].Freeze()
		}},

		{"reassign", 0, reassign},
	}
	if runtime.GOOS == "linux" {
		all = append(all, fault{"full-disk", process, func(_ *cluster, b *harness.Broker, _ *rand.Rand) (func() error, error) {
			return func() error { b.Kill(); return restarter(b)() }, b.FillDisk()
		}})
	}
	return all
}

// restarter starts a broker as a supervisor does: one that loses ZooKeeper in the middle of its start exits.
func restarter(b *harness.Broker) func() error {
	return func() (err error) {
		for range maxStarts {
			if err = b.Restart(); err == nil || !strings.Contains(lastLine(err.Error()), "ZooKeeper: no answer within") {
				break
			}
		}
		return err
	}
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

type links = []network.Link

func cut(choose func(victim network.Node, random *rand.Rand) links) injector {
	return func(c *cluster, b *harness.Broker, random *rand.Rand) (func() error, error) {
		chosen := choose(network.Node(b.ID), random)
		c.note(history.Fault, "  links %v", chosen)
		heal := c.net.Cut(chosen...)
		return func() error { heal(); return nil }, nil
	}
}

func peers(of network.Node) (others []network.Node) {
	for i := range network.Node(brokers - 1) {
		others = append(others, (of+i)%brokers+1)
	}
	return others
}

func both(one network.Node, others ...network.Node) (all links) {
	for _, other := range others {
		all = append(all, network.Link{From: one, To: other}, network.Link{From: other, To: one})
	}
	return all
}

func oneWay(random *rand.Rand, one network.Node, others ...network.Node) links {
	outward := random.IntN(2) == 0
	return slices.DeleteFunc(both(one, others...), func(l network.Link) bool { return (l.From == one) != outward })
}

// halves leaves ZooKeeper with the half that the victim is not in.
func halves(victim network.Node, _ *rand.Rand) links {
	others := peers(victim)
	ally, far := others[0], slices.Concat(others[1:], []network.Node{network.ZooKeeper})
	return append(both(victim, far...), both(ally, far...)...)
}

func expireSession(c *cluster, b *harness.Broker, _ *rand.Rand) (func() error, error) {
	heal := c.net.Cut(both(network.Node(b.ID), network.ZooKeeper)...)
	time.Sleep(session)
	return func() error { heal(); return nil }, nil
}

// reassign moves a partition of each topic, if need be once the other faults have passed.
func reassign(c *cluster, _ *harness.Broker, random *rand.Rand) (func() error, error) {
	var moves kadm.AlterPartitionAssignmentsReq
	for _, topic := range allTopics {
		var to []int32
		for _, i := range random.Perm(brokers)[:replicas] {
			to = append(to, int32(i+1))
		}
		moves.Assign(topic, random.Int32N(partitions), to)
	}
	c.note(history.Fault, "  moves %v", moves)
	return func() error { return nil }, c.move(moves)
}

func (c *cluster) move(moves kadm.AlterPartitionAssignmentsReq) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	admin := kadm.NewClient(c.client())
	defer admin.Close()
	return harness.Poll(ctx, func() error {
		moved, err := admin.AlterPartitionAssignments(ctx, moves)
		return errors.Join(err, moved.Error())
	})
}
