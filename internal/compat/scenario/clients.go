package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/compat/driver"
	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/compat/proxy"
	"github.com/klamm/klamm/internal/compat/report"
)

const (
	pollMs           = 100
	heartbeatMs      = 500
	sessionTimeoutMs = 30_000
	// shortSessionMs is the least that Kafka allows by default.
	shortSessionMs = 6000
)

type (
	request  = protocol.Request
	settings = protocol.Settings
)

// client is an open driver process.
type client struct {
	process
	t      *trial
	driver *driver.Driver
	proxy  *proxy.Proxy // nil on a secured listener

	turn   chan struct{} // held during a call; unlike a mutex it is fair to those who wait
	size   budget
	closed bool

	mu      sync.Mutex
	records []protocol.Record // that it has consumed
}

func (t *trial) greet(p process) *driver.Driver {
	d, err := driver.Greet(t.ctx, p.Process)
	if err != nil {
		t.fail("a hello from "+p.name, err)
	}
	return d
}

func (t *trial) open(role protocol.Role, s settings) *client {
	c, err := t.tryOpen(role, s)
	c.succeeded(protocol.Open, err)
	return c
}

func (t *trial) tryOpen(role protocol.Role, s settings) (*client, error) {
	s.ClientID = fmt.Sprint(role, "-", len(t.processes)+1)
	c := &client{t: t, process: t.spawn(s.ClientID, t.client.Driver), turn: make(chan struct{}, 1)}
	bootstrap := strings.Join(t.secured, ",")
	if bootstrap == "" {
		c.proxy = t.newProxy()
		bootstrap = c.proxy.Bootstrap
	}
	c.driver = t.greet(c.process)
	if role == protocol.Consumer || role == protocol.Processor {
		if s.Group == "" {
			s.Group = t.group()
		}
		s.OffsetReset = cmp.Or(s.OffsetReset, "earliest")
		if s.GroupProtocol == "" {
			s.SessionTimeoutMs, s.HeartbeatMs = cmp.Or(s.SessionTimeoutMs, sessionTimeoutMs), heartbeatMs
		}
	}
	_, err := c.try(request{Op: protocol.Open, Role: role, Bootstrap: bootstrap, Settings: &s})
	return c, err
}

// hold takes the client's turn, until the function that it returns is called.
func (c *client) hold() func() {
	c.turn <- struct{}{}
	return func() { <-c.turn }
}

// exchange needs the turn.
func (c *client) exchange(r request) (protocol.Reply, error) {
	reply, err := c.driver.Call(c.t.ctx, r)
	return reply, c.libraryError(r.Op, reply, err)
}

// libraryError returns the error in a reply. The driver's own, and a command that it declines, end the scenario.
func (c *client) libraryError(op protocol.Op, reply protocol.Reply, driverErr error) error {
	switch {
	case driverErr != nil:
		c.t.fail(fmt.Sprintf("a reply to %s from %s", op, c.name), driverErr)
	case reply.Unsupported != "":
		c.t.skip(report.Unsupported, reply.Unsupported)
	case reply.Error != "":
		return errors.New(reply.Error)
	}
	return nil
}

func (c *client) try(r request) (protocol.Reply, error) {
	defer c.hold()()
	return c.exchange(r)
}

func (c *client) succeeded(op protocol.Op, err error) {
	if err != nil {
		c.t.fail(fmt.Sprintf("%s to succeed in %s", op, c.name), err)
	}
}

func (c *client) call(r request) protocol.Reply {
	reply, err := c.try(r)
	c.succeeded(r.Op, err)
	return reply
}

// refused checks that the library reports an error.
func (c *client) refused(why string, r request) {
	if _, err := c.try(r); err == nil {
		c.t.fail(fmt.Sprintf("an error from %s, since %s", r.Op, why), "success")
	}
}

func (c *client) do(op protocol.Op) { c.call(request{Op: op}) }

func (c *client) produce(records []protocol.Record) []protocol.Position {
	return c.call(request{Op: protocol.Produce, Records: records}).Positions
}

func (c *client) commit(topic string, offsets byPartition) {
	c.call(request{Op: protocol.Commit, Positions: positions(topic, offsets)})
}

// seek forgets what was consumed before.
func (c *client) seek(topic string, offset int64) {
	defer c.hold()()
	_, err := c.exchange(request{Op: protocol.Seek, Positions: positions(topic, byPartition{0: offset})})
	c.succeeded(protocol.Seek, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records = nil
}

// stopPolling returns when no poll is under way.
func (c *client) stopPolling() {
	defer c.hold()()
	c.closed = true
}

func (c *client) close() {
	c.stopPolling()
	c.do(protocol.Close)
}

func (c *client) kill() {
	c.stopPolling()
	c.Kill()
}

// produce writes with a client of its own, which it closes.
func (t *trial) produce(s settings, records []protocol.Record) {
	c := t.open(protocol.Producer, s)
	c.produce(records)
	c.close()
}

func (t *trial) subscribe(s settings, topics ...string) *client {
	return t.open(protocol.Consumer, s).start(request{Op: protocol.Subscribe, Topics: topics})
}

func (t *trial) assign(s settings, at []protocol.Position) *client {
	return t.open(protocol.Consumer, s).start(request{Op: protocol.Assign, Positions: at})
}

// consume reads topics from their start, in whichever way the client can.
func (t *trial) consume(s settings, partitions int32, topics ...string) *client {
	if !t.client.has(protocol.CanAssign) {
		return t.subscribe(s, topics...)
	}
	var at []protocol.Position
	for _, topic := range topics {
		for partition := range partitions {
			at = append(at, protocol.Position{Topic: topic, Partition: partition})
		}
	}
	return t.assign(s, at)
}

// start has the client poll from now on, since many libraries take part in a rebalance only then.
func (c *client) start(r request) *client {
	c.call(r)
	c.t.background(func() {
		for c.poll() {
			select {
			case <-c.t.ctx.Done():
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	return c
}

func (c *client) poll() (again bool) {
	defer c.hold()()
	if c.closed {
		return false
	}
	began := time.Now()
	reply, err := c.driver.Call(c.t.ctx, request{Op: protocol.Poll, TimeoutMs: pollMs})
	if c.t.ctx.Err() != nil {
		// What the scenario was waiting for says more than the poll that was cut short, unless that is the cause.
		if waited := time.Since(began); waited > c.t.target.Timeout/2 {
			c.t.note("%s had not answered a poll for %v", c.name, waited.Round(time.Second))
		}
		return false
	}
	c.succeeded(protocol.Poll, c.libraryError(protocol.Poll, reply, err))
	c.succeeded(protocol.Poll, c.size.spend(reply.Records))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records = append(c.records, reply.Records...)
	return true
}

func (c *client) consumed() []protocol.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.records)
}

// expect checks that the client consumes these records and no others, in order within each partition.
func (c *client) expect(want []protocol.Record) {
	c.expectAmong(func(protocol.Record) bool { return true }, want)
}

// expectAmong is like expect, but looks only at some of what is consumed.
func (c *client) expectAmong(keep func(protocol.Record) bool, want []protocol.Record) {
	ends := map[protocol.Position]int64{}
	for _, r := range want {
		ends[protocol.Position{Topic: r.Topic, Partition: r.Partition}] = r.Offset
	}
	var got []protocol.Record
	c.t.await(fmt.Sprintf("%s to consume %d records", c.name, len(want)), func() error {
		got = only(c.consumed(), keep)
		for p, end := range ends {
			reached := func(r protocol.Record) bool {
				return r.Topic == p.Topic && r.Partition == p.Partition && r.Offset >= end
			}
			if len(got) < len(want) && !slices.ContainsFunc(got, reached) {
				return fmt.Errorf("%d records, and not offset %d of partition %d", len(got), end, p.Partition)
			}
		}
		return nil
	})
	c.t.sameRecords("consumed by "+c.name, c.asConsumed(want), c.asConsumed(got))
}

// asConsumed describes records by partition, with all that this client can see of them.
func (c *client) asConsumed(records []protocol.Record) []string {
	records = slices.Clone(records)
	slices.SortStableFunc(records, func(a, b protocol.Record) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return describe(records, func(r protocol.Record) string {
		if !c.t.client.has(protocol.Headers) {
			r.Headers = nil
		}
		if !c.t.client.has(protocol.Timestamps) {
			return fmt.Sprintf("%s, %s", r.Topic, placed(r))
		}
		return fmt.Sprintf("%s, %s, timestamp %d", r.Topic, placed(r), r.Timestamp)
	})
}
