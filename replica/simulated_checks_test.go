package replica

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
)

// entry is a batch of one record.
type entry struct {
	epoch  int32
	serial uint32
}

// copyOfLog is what was last read from a replica's files.
type copyOfLog struct {
	of      *Partition
	start   int64
	entries []entry
	agrees  int64 // with the committed records, below this offset
}

func (c *copyOfLog) end() int64 { return c.start + int64(len(c.entries)) }

func (s *simulation) violate(format string, args ...any) {
	if s.violation == "" {
		s.violation = fmt.Sprintf(format, args...)
	}
}

// reread brings the copy up to date. A log with a flipped bit is left alone, so that only the broker can find that.
func (p *process) reread() {
	own, held, rewritten := p.replica(), &p.holds, p.written.Swap(false)
	if p.rot != nil && (rewritten || own != held.of) && !p.stillRotten() {
		p.rot, rewritten = nil, true
	}
	switch {
	case own == nil && p.manager != nil:
		*held = copyOfLog{}
		return
	case own == nil || p.rot != nil || own.log.ReadErr() != nil:
		if own != nil && own.log.Damaged() && !p.lost {
			p.violate("broker %d finds damage in a log that nothing has damaged: %v", p.id, own.log.ReadErr())
		}
		return
	}
	bounds := own.log.Bounds()
	if own != held.of && held.of != nil && p.lost && bounds.End < held.end() {
		p.reached[lostTail]++
	}
	if rewritten || own != held.of || bounds.Start != held.start || bounds.End < held.end() {
		*held = copyOfLog{of: own, start: bounds.Start, agrees: bounds.Start}
	}
	if held.end() == bounds.End {
		return
	}
	for b, err := range own.log.Batches(held.end()) {
		if err != nil || b.BaseOffset() != held.end() {
			p.violate("broker %d cannot read offset %d of its log: %v", p.id, held.end(), err)
			return
		}
		p.must(b.Walk(func(r batch.Record) bool {
			held.entries = append(held.entries, entry{b.LeaderEpoch(), binary.BigEndian.Uint32(r.Value)})
			return true
		}))
	}
}

// agreesUpTo reports whether the machine's log holds the committed records from its start to end.
func (m *machine) agreesUpTo(end int64) bool {
	held := &m.holds
	for held.agrees < min(end, held.end()) && held.entries[held.agrees-held.start] == m.committed[held.agrees] {
		held.agrees++
	}
	return held.agrees >= end
}

// checkWatermark takes whatever lies below any replica's high watermark as committed, a zombie's too.
func (p *process) checkWatermark() {
	own, held := p.replica(), &p.holds
	if own == nil || own.log.ReadErr() != nil && p.rot == nil {
		return
	}
	if own.highWatermark > own.log.Bounds().End && own.log.Err() == nil {
		p.violate("broker %d has a high watermark above its log's end", p.id)
	}
	known := int64(len(p.committed))
	switch {
	case p.rot != nil: // its files are not read
		for offset := known; offset < own.highWatermark; offset++ {
			p.noteCommitted(p.clients.appended[metadata.Position{Epoch: own.log.EpochAt(offset), Offset: offset}])
		}
	case held.start > p.clients.deleted:
		p.violate("broker %d has dropped records that nobody deleted", p.id)
	case !p.agreesUpTo(min(own.highWatermark, held.end(), known)):
		p.violate("broker %d shows another record at offset %d than was committed", p.id, held.agrees)
	case own.tracker != nil && own.state.LeaderEpoch == p.partition().LeaderEpoch && own.log.Err() == nil && held.start < p.clients.deletedForGood:
		p.violate("broker %d leads with records that were deleted", p.id)
	default:
		for offset := known; offset < min(own.highWatermark, held.end()); offset++ {
			p.noteCommitted(held.entries[offset-held.start])
		}
	}
}

func (s *simulation) noteCommitted(e entry) {
	// A replica that has started over knows no producer of the deleted records.
	if first, again := s.offsets[e.serial]; again && first >= s.clients.deleted {
		s.violate("record %d is committed at offsets %d and %d", e.serial, first, len(s.committed))
	}
	s.offsets[e.serial], s.committed = int64(len(s.committed)), append(s.committed, e)
}

func (p *process) checkAcknowledged(offset int64, serial uint32) {
	p.reached[acknowledgedWrite]++
	p.reread()
	if p.checkWatermark(); offset >= int64(len(p.committed)) || p.committed[offset].serial != serial {
		p.violate("broker %d acknowledges record %d at offset %d, where it is not committed", p.id, serial, offset)
	}
}

// checkElectable goes by the ISR and the eligible replicas in the store, and by the files of stopped brokers too.
func (m *machine) checkElectable() {
	p := m.partition()
	if m.superseded || m.unnoticed || m.rot != nil || !slices.Contains(p.ISR, m.id) && !slices.Contains(p.Eligible, m.id) {
		return
	}
	if m.lost = false; !m.agreesUpTo(int64(len(m.committed))) {
		m.violate("broker %d can be elected, and lacks the committed record at offset %d", m.id, m.holds.agrees)
	}
}

// check runs after every step.
func (s *simulation) check() {
	for _, m := range s.machines {
		if m.process != nil {
			m.process.reread()
			m.process.checkWatermark()
		}
	}
	for _, m := range s.machines {
		m.checkElectable()
		s.trace = s.trace*1099511628211 + uint64(m.holds.end()<<32|m.holds.agrees)
	}
	s.trace += uint64(s.store.image.Revision)

	p := s.partition()
	promised := min(p.MinISR, len(p.Replicas)-len(p.Removing))
	if s.copies = min(s.copies, promised); len(p.ISR) >= p.MinISR && s.losses() == 0 {
		s.copies = promised
	}
}

// healed reports whether every replica is in sync and holds the committed records, and no others.
func (s *simulation) healed() bool {
	p, end := s.partition(), int64(len(s.committed))
	return !p.Reassigning() && len(p.ISR) == len(p.Replicas) && !slices.ContainsFunc(s.machines, func(m *machine) bool {
		sound := m.process != nil && m.process.ready && !m.lost && m.holds.end() == end && m.agreesUpTo(end)
		return !m.superseded && slices.Contains(p.Replicas, m.id) && !sound
	})
}
