package history

import (
	"fmt"
	"time"
)

// Rules is what a history is held against.
type Rules struct {
	// Compacted topics may lack any record but the latest of each key.
	Compacted map[string]bool
	// Copies names, for a topic that a job fills exactly once, the topic that it is filled from.
	Copies map[string]string
	// Lease is how long a broker that was replaced may go on giving old offsets.
	Lease time.Duration
}

// Anomaly is one thing that must not happen.
type Anomaly struct{ Name, Detail string }

func (a Anomaly) String() string { return a.Name + ": " + a.Detail }

// The names of anomalies.
const (
	Lost         = "lost"
	Duplicated   = "duplicated"
	Overwritten  = "overwritten" // one offset was seen with two records
	Foreign      = "foreign"     // nobody sent it
	Reordered    = "reordered"
	AbortedRead  = "aborted read"
	Torn         = "torn transaction"
	Skipped      = "skipped"
	Reread       = "reread"
	Unread       = "unread"
	WentBack     = "offset went back"
	SeenDirectly = "problem"
)

type partition struct {
	topic string
	index int32
}

type place struct {
	partition
	offset int64
}

func (p place) String() string { return fmt.Sprintf("%s-%d@%d", p.topic, p.index, p.offset) }

func (e Event) place() place { return place{partition{e.Topic, e.Partition}, e.Offset} }

// name tells a record from its copy.
type name struct{ topic, id string }

type record struct {
	name
	sent   *Event // that of the original, for a copy
	at     *place // nil until it is acknowledged or read
	stored bool   // a reader must find it, unless compaction took it
}

type checker struct {
	Rules
	events    []Event
	records   map[name]*record
	inOrder   []*record // as they were sent
	anomalies []Anomaly
}

// Check returns every anomaly of a history.
func Check(events []Event, rules Rules) []Anomaly {
	c := &checker{Rules: rules, events: events, records: map[name]*record{}}
	c.placeRecords()
	c.checkSendOrder()
	c.checkAudits()
	c.checkPollOrder()
	c.checkGroups()
	c.checkMarks()
	return c.anomalies
}

func (c *checker) report(name, format string, args ...any) {
	c.anomalies = append(c.anomalies, Anomaly{name, fmt.Sprintf(format, args...)})
}

// placeRecords finds out where each record is, and which ones must be there.
func (c *checker) placeRecords() {
	occupants := map[place]*record{}
	asked, committed := map[string]bool{}, map[string]bool{}
	for i, e := range c.events {
		switch e.Kind {
		case Problem:
			c.report(SeenDirectly, "%s", e.Note)
		case Send:
			c.expect(&c.events[i])
		case Commit:
			asked[e.Txn] = true
		case Committed:
			committed[e.Txn] = true
		case Ack, Poll, Audit:
			r := c.records[name{e.Topic, e.ID}]
			if r == nil {
				c.report(Foreign, "%q at %v", e.ID, e.place())
				continue
			}
			c.put(r, e.place(), occupants)
			switch txn := r.sent.Txn; {
			case txn == "":
				r.stored = true
			case e.Kind == Ack:
			case asked[txn]:
				committed[txn] = true
			default:
				c.report(AbortedRead, "%s read %s at %v, and nobody had asked to commit %s", e.Client, e.ID, e.place(), txn)
			}
		}
	}
	for _, r := range c.inOrder {
		original := c.records[name{r.sent.Topic, r.id}] // it comes before its copies
		r.stored = r.stored || original.stored || committed[r.sent.Txn]
	}
}

func (c *checker) expect(sent *Event) {
	add := func(topic string) {
		r := &record{name: name{topic, sent.ID}, sent: sent}
		c.records[r.name], c.inOrder = r, append(c.inOrder, r)
	}
	add(sent.Topic)
	for copied, original := range c.Copies {
		if original == sent.Topic {
			add(copied)
		}
	}
}

func (c *checker) put(r *record, at place, occupants map[place]*record) {
	if other := occupants[at]; other == r {
		return
	} else if other != nil {
		c.report(Overwritten, "%v held %s and %s", at, other.id, r.id)
	}
	if r.at != nil && *r.at != at {
		c.report(Duplicated, "%s is at %v and %v", r.id, *r.at, at)
	}
	occupants[at], r.at = r, &at
}

func (c *checker) checkSendOrder() {
	type stream struct {
		writer string
		partition
	}
	latest := map[stream]*record{}
	for _, r := range c.inOrder {
		if r.at == nil || !r.stored {
			continue
		}
		s := stream{r.sent.Client, r.at.partition}
		if before := latest[s]; before != nil && before.at.offset > r.at.offset {
			c.report(Reordered, "%s is at %v, behind the later %s at %v", before.id, *before.at, r.id, *r.at)
		}
		latest[s] = r
	}
}
