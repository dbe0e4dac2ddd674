package handlers

import (
	"fmt"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/auth/acl"
)

// Within a period a denial is logged once. A principal has only a share of the lines, so that it cannot drown out others.
const (
	denialPeriod                       = time.Minute
	maxDenialLines, maxDenialLinesEach = 100, 20
)

type denial struct {
	acl.Client
	operation acl.Operation
	kind      acl.ResourceType
	name      string
}

func (g *guard) logDenial(d denial) {
	lines, write, message := &g.clientDenials, g.logger.Warn, "denied a request"
	if d.operation == acl.ClusterAction {
		lines, write = &g.brokerDenials, g.logger.Error
		message = "denied a request that only brokers send. If this is a broker, replication and transactions stand still " +
			"until its principal is in super.users, or is allowed ClusterAction on the cluster"
	}
	d.name = fmt.Sprintf("%.300s", d.name)
	if omitted, ok := lines.admit(d, time.Now()); ok {
		write(message, "principal", fmt.Sprintf("%.300s", d.Principal), "host", d.Addr, "operation", d.operation,
			"resource", string(d.kind)+":"+d.name, "omitted", omitted)
	}
}

// denialLog picks the denials that get a line.
type denialLog struct {
	mu      sync.Mutex
	since   time.Time
	logged  map[denial]bool
	lines   map[string]int // by principal
	omitted int
}

// admit also returns how many got none since the last line.
func (l *denialLog) admit(d denial, now time.Time) (omitted int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.since) >= denialPeriod {
		l.since, l.logged, l.lines = now, map[denial]bool{}, map[string]int{}
	}
	if l.logged[d] || len(l.logged) >= maxDenialLines || l.lines[d.Principal] >= maxDenialLinesEach {
		l.omitted++
		return 0, false
	}
	l.logged[d] = true
	l.lines[d.Principal]++
	omitted, l.omitted = l.omitted, 0
	return omitted, true
}
