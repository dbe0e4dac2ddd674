package hints

import (
	"context"
	"fmt"
	"time"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/overview"
)

// maxGroupBytes keeps the checks' memory small. A group with a longer name gets no hints.
const maxGroupBytes = 1000

// usualBeat is the heartbeat interval of most clients.
const usualBeat = 3 * time.Second

// watchGroup looks at a group until it has come to rest.
func (h *Hints) watchGroup(name string) {
	if len(name) > maxGroupBytes {
		return
	}
	h.later(subject{kind: "group", name: name}, func(brokers local.Brokers) (again bool) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		g, err := brokers.Group(ctx, name)
		switch last := len(g.Rebalances) - 1; {
		case err != nil || len(g.Members) == 0:
			return false
		case !g.Stable():
			h.checkSilent(g)
			return true
		case last >= 0 && time.Since(g.Rebalances[last].Time) < h.delay: // a cooperative group is stable between its two rounds
			return true
		}
		h.checkIdle(g)
		return false
	})
}

func (h *Hints) checkSilent(g overview.Group) {
	for _, m := range g.Members {
		if silent := time.Since(m.Heard); !m.Heard.IsZero() && silent > max(h.delay, 2*g.Beat, 2*usualBeat) {
			h.give(subject{kind: "dead-member", name: g.Name},
				fmt.Sprintf("Group %q is rebalancing, and waits for member %.100q (client %.100q at %s), which has been silent for %v.",
					g.Name, m.ID, m.Client, m.Host, silent.Round(time.Second)),
				"It was probably killed. The group goes on when that member's session times out. Close consumers before they exit, "+
					"lower session.timeout.ms, or give each a group.instance.id so that a restart takes its own place.")
			return
		}
	}
}

func (h *Hints) checkIdle(g overview.Group) {
	idle := 0
	for _, m := range g.Members {
		if len(m.Assignment) == 0 {
			idle++
		}
	}
	fix := "A partition goes to one member of a group. Run fewer consumers, add partitions with klamm topic alter, " +
		"or give consumers that should all see every record a group each."
	if idle == len(g.Members) {
		fix = "Check that the topics which they subscribe to exist."
	}
	if idle > 0 && g.Consumes {
		h.give(subject{kind: "idle-consumers", name: g.Name}, fmt.Sprintf("In group %q, %d of %d members have no partition, and get no records.", g.Name, idle, len(g.Members)), fix)
	}
}
