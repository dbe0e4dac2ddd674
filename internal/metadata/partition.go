package metadata

import (
	"slices"

	"github.com/klamm/klamm/internal/uuid"
)

// Partition says where a partition's replicas are, which one leads, and which could.
type Partition struct {
	// Replicas are in order of preference for leading.
	Replicas []int32 `json:"replicas"`
	// ISR is the live replicas that hold every committed record, and that the high watermark waits for.
	ISR    []int32 `json:"isr"`
	Leader int32   `json:"leader"`
	// LeaderEpoch grows whenever the leader changes, and Epoch whenever the leader or any set of replicas does.
	LeaderEpoch int32 `json:"leader_epoch"`
	Epoch       int32 `json:"epoch"`
	// MinISR is the min.insync.replicas in force. Nothing is committed while the ISR is smaller.
	MinISR int `json:"min_isr"`

	// Eligible replicas left the ISR during such a standstill, so they still hold every committed record.
	Eligible []int32 `json:"eligible,omitempty"`
	// LastKnown replicas were in sync or eligible, and then restarted uncleanly, so they may have lost a tail.
	LastKnown []int32 `json:"last_known,omitempty"`
	// Damaged replicas have yet to set their logs aside.
	Damaged []int32 `json:"damaged,omitempty"`

	// Adding and Removing are those of Replicas that a reassignment brings and will drop.
	Adding   []int32 `json:"adding,omitempty"`
	Removing []int32 `json:"removing,omitempty"`

	// Ends are what live replicas have said of their logs, while there is no leader.
	Ends map[int32]LogEnd `json:"ends,omitempty"`
	// Unclean is set while there is no leader, and any replica may become it.
	Unclean Unclean `json:"unclean,omitempty"`

	// Compacted is how far each replica has compacted its log.
	Compacted map[int32]int64 `json:"compacted,omitempty"`
	// Deleted is the last DeleteRecords, for a replica that missed it and then leads.
	Deleted Position `json:"deleted,omitzero"`
}

// Position is an offset, with the leader epoch of the record before it.
type Position struct {
	Epoch  int32 `json:"epoch"`
	Offset int64 `json:"offset"`
}

// LogEnd is where a replica's log ends.
type LogEnd struct {
	Position
	// Waited says that the replica has given the others time to report theirs.
	Waited bool `json:"waited,omitempty"`
}

// Unclean is why an election may pick a replica that lacks committed records.
type Unclean string

// The reasons for an unclean election.
const (
	UncleanEnabled   Unclean = "enabled"   // by unclean.leader.election.enable
	UncleanRequested Unclean = "requested" // by an operator
)

// Reassigning reports whether replicas are being added or removed.
func (p *Partition) Reassigning() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Trusted reports whether a replica can become the leader without an unclean election.
func (p *Partition) Trusted(id int32) bool {
	return slices.Contains(p.ISR, id) || slices.Contains(p.Eligible, id) || slices.Contains(p.LastKnown, id)
}

// maxEncodedSize bounds the partition's JSON from above. A draft asks for every partition of a page at each edit,
// so encoding would be too slow.
func (p *Partition) maxEncodedSize() int {
	const fixed, list, end, offset, deleted = 105, 16, 70, 25, 65
	id := 2
	for _, n := range p.Replicas {
		width := 2
		for ; n > 9; n /= 10 {
			width++
		}
		id = max(id, width)
	}
	size := fixed + id*(1+len(p.Replicas)+len(p.ISR))
	if rare := len(p.Eligible) + len(p.LastKnown) + len(p.Damaged) + len(p.Adding) + len(p.Removing); rare > 0 {
		size += min(rare, 5)*list + rare*id
	}
	if len(p.Ends)+len(p.Unclean)+len(p.Compacted) > 0 {
		size += 3*list + len(p.Ends)*(id+end) + len(p.Compacted)*(id+offset)
	}
	if p.Deleted != (Position{}) {
		size += deleted
	}
	return size
}

// Report is what a replica asks the cluster to record. It carries the epochs under which it was made, and is dropped
// if those that it depends on have moved.
type Report struct {
	Topic              uuid.UUID
	Partition          int32
	From               Incarnation
	LeaderEpoch, Epoch int32

	Kind ReportKind
	// ISR is for ReportISR. Those that are to join it are in Joining too, as the runs that caught up.
	ISR     []int32
	Joining []Incarnation
	// End is for ReportEnd, ReportCompacted and ReportDeleted.
	End LogEnd
}

// ReportKind is what a report is about.
type ReportKind int

// The kinds of report.
const (
	ReportISR        ReportKind = iota + 1 // the leader wants another ISR
	ReportEnd                              // there is no leader, and this is how long the log is
	ReportDamage                           // the log is damaged or missing
	ReportSetAside                         // the damaged log has made way for an empty one
	ReportFailure                          // the log takes no more writes
	ReportCompacted                        // the log is compacted up to an offset
	ReportDeleted                          // DeleteRecords has moved the log's start
	ReportUnreadable                       // the last replica in sync could not open its log, which may be whole
)
