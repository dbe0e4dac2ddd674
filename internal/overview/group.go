// Package overview describes a group for people, in the same terms for both protocols.
package overview

import "time"

// Group is a group as its coordinator sees it. Its JSON is part of the HTTP API.
type Group struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	State string `json:"state"`
	// Consumes is false for a group whose assignments are not partitions, such as that of Connect's workers.
	Consumes   bool        `json:"consumes"`
	Assignor   string      `json:"assignor"`
	Members    []Member    `json:"members"`
	Offsets    []Offset    `json:"-"`
	Rebalances []Rebalance `json:"rebalances"`

	// Beat is how often the coordinator asks for a heartbeat, or 0 if the members choose.
	Beat time.Duration `json:"-"`
}

// Stable reports whether every member has its assignment.
func (g Group) Stable() bool { return g.State == "Stable" }

// Member is one of a group's.
type Member struct {
	ID         string             `json:"id"`
	Client     string             `json:"client"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment"`
	// Heard is zero while a request of its waits.
	Heard time.Time `json:"-"`
}

// Offset is what a group has committed in a partition.
type Offset struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Rebalance is why one began.
type Rebalance struct {
	Time         time.Time `json:"time"`
	Generation   int32     `json:"generation"`
	Reason       string    `json:"reason"`
	Member       string    `json:"member,omitempty"`
	ClientReason string    `json:"client_reason,omitempty"`
}
