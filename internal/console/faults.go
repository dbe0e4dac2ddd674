package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/internal/faults"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/metadata"
)

// longestWait is within the time that the server gives a response.
const longestWait = 50 * time.Second

func (c *console) inDev(answer endpoint) endpoint {
	if c.Faults != nil {
		return answer
	}
	return func(*http.Request) (any, error) {
		return nil, forbidden("only klamm dev and klammtest break on request")
	}
}

func (c *console) listFaults(*http.Request) (any, error) {
	return map[string]any{"rules": c.Faults.Rules(), "pose": c.Faults.Posing()}, nil
}

func (c *console) addFault(r *http.Request) (any, error) {
	var rule faults.Rule
	if err := readBody(r, &rule); err != nil {
		return nil, err
	} else if rule.Broker != 0 && !slices.Contains(c.Cluster.IDs, int(rule.Broker)) {
		return nil, notFound("there is no broker %d in this process", rule.Broker)
	}
	return c.Faults.Add(rule)
}

func (c *console) clearFaults(*http.Request) (any, error) {
	c.Faults.Clear()
	return done{}, nil
}

func (c *console) removeFault(r *http.Request) (any, error) {
	if id, err := strconv.Atoi(r.PathValue("id")); err != nil || !c.Faults.Remove(id) {
		return nil, notFound("there is no fault %q", r.PathValue("id"))
	}
	return done{}, nil
}

func (c *console) pose(r *http.Request) (any, error) {
	var body struct {
		Release string `json:"release"`
	}
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	return done{}, c.Faults.Pose(body.Release)
}

func (c *console) controlBroker(r *http.Request) (any, error) {
	id, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || !slices.Contains(c.Cluster.IDs, id) {
		return nil, notFound("there is no broker %q in this process", r.PathValue("id"))
	}
	switch r.PathValue("action") {
	case "stop":
		return done{}, c.Cluster.Stop(id)
	case "crash":
		return done{}, c.Cluster.Crash(id)
	case "restart":
		return done{}, c.Cluster.Restart(r.Context(), id)
	}
	return nil, notFound("a broker can stop, crash and restart")
}

func (c *console) reset(r *http.Request) (any, error) {
	c.Faults.Clear()
	defer c.Hints.Clear()
	defer c.Timeline.Clear()
	return done{}, c.Cluster.Reset(context.WithoutCancel(r.Context())) // half a reset would leave no broker
}

// moveLeader takes the next replica in the ISR, unless one is named.
func moveLeader(r *http.Request, brokers local.Brokers) (any, error) {
	var move struct {
		Partition int32  `json:"partition"`
		Broker    *int32 `json:"broker"`
	}
	t, err := topicOf(r, brokers)
	if err == nil {
		err = readBody(r, &move)
	}
	if err != nil {
		return nil, err
	}
	if p := t.Partition(move.Partition); p == nil {
		return nil, notFound("the topic has partitions 0 to %d", t.PartitionCount()-1)
	} else if move.Broker == nil && len(p.ISR) < 2 {
		return nil, errors.New("no other replica is in sync")
	} else if move.Broker == nil {
		move.Broker = &p.ISR[(slices.Index(p.ISR, p.Leader)+1)%len(p.ISR)]
	}
	member := brokers[0].Member
	if err = member.Commit(r.Context(), func(d *metadata.Draft) error { return controller.MoveLeader(d, t.Name, move.Partition, *move.Broker) }); err == nil {
		member.Spread(r.Context())
	}
	return move, err
}

func compact(r *http.Request, brokers local.Brokers) (any, error) {
	t, err := topicOf(r, brokers)
	if err != nil {
		return nil, err
	}
	for _, b := range brokers {
		for index := range t.PartitionCount() {
			if p, absent := b.Replicas.Replica(t.Name, index); absent == nil && err == nil {
				err = p.CompactNow(r.Context())
			}
		}
	}
	return done{}, err
}

func forceRebalance(r *http.Request, brokers local.Brokers) (any, error) {
	name := r.PathValue("group")
	return done{}, brokers.AtCoordinator(name, func(c *group.Coordinator) error { return c.ForceRebalance(r.Context(), name) })
}

// waitForGroup also waits for a group that does not exist yet.
func (c *console) waitForGroup(r *http.Request) (any, error) {
	wait := struct {
		Until   string `json:"until"`
		Members int    `json:"members"`
		Millis  int64  `json:"timeout_ms"`
	}{Millis: 30_000}
	if err := readBody(r, &wait); err != nil {
		return nil, err
	}
	holds := map[string]func(groupView) bool{
		"stable": func(g groupView) bool { return g.Stable() },
		"no-lag": func(g groupView) bool {
			return len(g.Partitions) > 0 && !slices.ContainsFunc(g.Partitions, func(p positionView) bool { return p.Lag != 0 })
		},
	}[wait.Until]
	if holds == nil || wait.Millis < 0 || wait.Millis > longestWait.Milliseconds() {
		return nil, fmt.Errorf("a wait is until stable or no-lag, and for at most %v", longestWait)
	}
	deadline := time.Now().Add(time.Duration(wait.Millis) * time.Millisecond)
	for ticks := time.Tick(20 * time.Millisecond); r.Context().Err() == nil; <-ticks {
		found, err := c.look(describeGroup)(r)
		g, _ := found.(groupView)
		if err == nil && holds(g) && (wait.Members == 0 || wait.Members == len(g.Members)) {
			return g, nil
		} else if err == nil {
			err = fmt.Errorf("the group is %s, with %d members and a lag of %d", g.State, len(g.Members), g.Lag)
		}
		if time.Now().After(deadline) {
			return nil, failure{http.StatusGatewayTimeout, fmt.Errorf("after %d ms: %w", wait.Millis, err)}
		}
	}
	return nil, r.Context().Err()
}
