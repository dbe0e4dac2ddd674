// Package history records what clients did and saw, and finds what no correct cluster would have shown them.
package history

import (
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"
)

// Kind says what an event is, and which of its fields count.
type Kind string

// What writers do. A record without an Ack, and a transaction with a Commit and no Committed, may go either way.
const (
	Send      Kind = "send"      // Client, Topic, ID; Key, Tombstone and Txn if it has them
	Ack       Kind = "ack"       // Topic, ID, Partition, Offset
	Commit    Kind = "commit"    // Txn, before the request leaves
	Committed Kind = "committed" // Txn
)

// What readers do. All of them read committed records only.
const (
	Subscribe Kind = "subscribe" // Group, Topic: some member must poll every record
	Poll      Kind = "poll"      // Client, Group, Topic, ID, Partition, Offset
	Release   Kind = "release"   // Client, Topic, Partition: it may go on from anywhere
	// Audit is like Poll, for a Client that reads all there is after the writers have stopped.
	Audit Kind = "audit"
)

// What is known of offsets that must not go back. Those of one Group, Topic and Partition are a series.
const (
	// Mark is an end offset that was listed, or a group's offset that was committed or fetched: Offset, Began, Broker,
	// and for an end offset the leader's Epoch.
	Mark Kind = "mark"
	// Doubt is a commit without an answer, which may land at any later time: Offset.
	Doubt Kind = "doubt"
)

// What the run itself notes.
const (
	Fault   Kind = "fault"   // Note
	Problem Kind = "problem" // Note: an anomaly that needs no history to be seen
)

// Event is one line of a history.
type Event struct {
	At        time.Duration `json:"at"`
	Kind      Kind          `json:"kind"`
	Client    string        `json:"client,omitempty"`
	Group     string        `json:"group,omitempty"`
	Topic     string        `json:"topic,omitempty"`
	Partition int32         `json:"partition,omitempty"`
	Offset    int64         `json:"offset,omitempty"`
	ID        string        `json:"id,omitempty"` // unique to a record
	Key       string        `json:"key,omitempty"`
	Tombstone bool          `json:"tombstone,omitempty"`
	Txn       string        `json:"txn,omitempty"`
	Began     time.Duration `json:"began,omitempty"`
	Broker    int32         `json:"broker,omitempty"`
	Epoch     int32         `json:"epoch,omitempty"`
	Note      string        `json:"note,omitempty"`
}

// Recorder puts events in one order. It is safe for concurrent use.
type Recorder struct {
	start time.Time

	mu     sync.Mutex
	events []Event
}

// NewRecorder returns a recorder whose clock starts now.
func NewRecorder() *Recorder { return &Recorder{start: time.Now()} }

// Now returns the time on the history's clock.
func (r *Recorder) Now() time.Duration { return time.Since(r.start) }

// Add dates an event and keeps it.
func (r *Recorder) Add(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.At = r.Now()
	r.events = append(r.events, e)
}

// Events returns all so far.
func (r *Recorder) Events() []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.events)
}

// Write writes events as JSON, one to a line.
func Write(w io.Writer, events []Event) error {
	lines := json.NewEncoder(w)
	for _, e := range events {
		if err := lines.Encode(e); err != nil {
			return err
		}
	}
	return nil
}
