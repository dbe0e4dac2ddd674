package classic

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// world stands in for the driver, and checks after every event what must hold whatever the transcripts say.
type world struct {
	t      *testing.T
	config Config
	group  *Group
	now    time.Time

	tickets    Ticket
	open       map[Ticket]int32 // the generation that a SyncGroup named, or 0
	writes     []*Write
	logged     *record.Generation // the last that was written
	stored     *record.Generation // the last that was reported as stored
	generation int32
	observe    func(Effects)
}

func newWorld(t *testing.T, delay time.Duration, maxMembers, maxPending int) *world {
	ids := 0
	w := &world{t: t, now: time.UnixMilli(0), open: map[Ticket]int32{}, observe: func(Effects) {}}
	w.config = Config{InitialRebalanceDelay: delay, MaxMembers: maxMembers, MaxPending: maxPending, NewID: func() string {
		ids++
		return strconv.Itoa(ids)
	}}
	w.group = New(&w.config, w.now)
	return w
}

func (w *world) ticket(generation int32) Ticket {
	w.tickets++
	w.open[w.tickets] = generation
	return w.tickets
}

func (w *world) join(req JoinRequest) { w.took(w.group.Join(w.now, w.ticket(0), req)) }
func (w *world) sync(req SyncRequest) { w.took(w.group.Sync(w.ticket(req.Generation), req)) }

// settle ends the oldest write.
func (w *world) settle(err error) {
	write := w.writes[0]
	w.writes = w.writes[1:]
	if err == nil {
		w.stored = write.Generation
	}
	w.took(w.group.Stored(w.now, write, err))
}

// advance moves the clock as a timer would: from one deadline to the next.
func (w *world) advance(by time.Duration) {
	end := w.now.Add(by)
	for ticks := 0; due(w.group.Deadline(), end); ticks++ {
		if ticks > 10_000 {
			w.t.Fatal("the deadline does not move on")
		}
		w.now = w.group.Deadline()
		w.took(w.group.Tick(w.now))
	}
	w.now = end
}

// restart replaces the group with what its last record says, through the record's bytes.
func (w *world) restart() {
	decoded, err := record.Decode(record.Group{Group: "g", Generation: w.logged}.Encode())
	if err != nil {
		w.t.Fatal(err)
	}
	w.stored, w.writes, w.generation = w.logged, nil, 0
	clear(w.open)
	w.group = Restore(&w.config, decoded.(record.Group).Generation)
	w.took(w.group.Resume(w.now))
}

func (w *world) took(effects Effects) {
	w.t.Helper()
	if effects.Write != nil {
		w.writes, w.logged = append(w.writes, effects.Write), effects.Write.Generation
	}
	for _, reply := range effects.Joins {
		w.close(reply.Ticket)
	}
	for _, reply := range effects.Syncs {
		if reply.Result.Err == nil {
			w.checkStored(w.open[reply.Ticket], reply.Result.Assignment)
		}
		w.close(reply.Ticket)
	}
	if err := w.check(); err != nil {
		w.t.Fatalf("%v: %+v", err, w.group.Describe())
	}
	w.observe(effects)
}

func (w *world) close(ticket Ticket) {
	if _, ok := w.open[ticket]; !ok {
		w.t.Fatalf("request %d was answered twice", ticket)
	}
	delete(w.open, ticket)
}

func (w *world) checkStored(generation int32, assignment []byte) {
	if w.stored == nil || w.stored.Generation != generation ||
		!slices.ContainsFunc(w.stored.Members, func(m record.Member) bool { return bytes.Equal(m.Assignment, assignment) }) {
		w.t.Fatalf("assignment %q of generation %d was handed out, but the log has %+v", assignment, generation, w.stored)
	}
}

func (w *world) check() error {
	g := w.group
	var joined, static, held int
	var size int64
	speakers := map[string]int{}
	deadlines := slices.Collect(maps.Values(g.pending))
	for id := range g.pending {
		size += int64(pendingBytes + len(id))
	}
	for id, m := range g.members {
		if m.MemberID != id || m.InstanceID != nil && g.static[*m.InstanceID] != m {
			return fmt.Errorf("member %s is filed wrongly", id)
		}
		if m.expires.IsZero() && m.joining == 0 && m.syncing == 0 {
			return fmt.Errorf("member %s can never expire", id)
		}
		if m.syncing != 0 && g.state != CompletingRebalance {
			return fmt.Errorf("member %s waits for an assignment that is not coming", id)
		}
		joined, held = joined+count(m.joining != 0), held+count(m.joining != 0)+count(m.syncing != 0)
		static, size = static+count(m.InstanceID != nil), size+m.bytes()
		for _, p := range m.protocols {
			speakers[p.Name]++
		}
		deadlines = append(deadlines, m.expires)
	}
	missed := slices.ContainsFunc(append(deadlines, g.phaseEnd), func(d time.Time) bool {
		return !d.IsZero() && (g.wake.IsZero() || d.Before(g.wake))
	})
	settled := g.state == Stable || g.state == CompletingRebalance
	previous := w.generation
	w.generation = g.generation
	for rule, holds := range map[string]bool{
		"the counts match the members":          joined == g.joined && static == len(g.static) && size == g.bytes && maps.Equal(speakers, g.speakers),
		"every open request is held":            held == len(w.open),
		"no deadline is before the next tick":   !missed,
		"the generation never goes back":        g.generation >= previous,
		"an empty group has no members":         g.state != Empty || len(g.members) == 0,
		"a generation has a leader":             !settled || g.leader != nil && g.members[g.leader.MemberID] == g.leader,
		"every member speaks its protocol":      !settled || speakers[g.protocol] == len(g.members),
		"a rebalance has an end":                g.state != PreparingRebalance || !g.phaseEnd.IsZero(),
		"a stable group holds joins for writes": g.state != Stable || joined == 0 || len(w.writes) > 0,
	} {
		if !holds {
			return fmt.Errorf("broken: %s", rule)
		}
	}
	return nil
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
