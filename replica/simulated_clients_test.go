package replica

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
)

// clients number their records. One producer is idempotent, and sends a record again until it is acknowledged.
type clients struct {
	serial   uint32
	appended map[metadata.Position]entry
	sequence int32
	retried  uint32 // the idempotent producer's record; 0 once it is acknowledged
	deleted  int64  // the highest offset that a DeleteRecords has named

	deletedForGood int64 // by one that was acknowledged
}

func (s *simulation) nextSerial() uint32 {
	s.clients.serial++
	return s.clients.serial
}

// produce writes to a process that believes that it leads.
func (p *process) produce() {
	if own := p.replica(); own == nil || own.tracker == nil {
		return
	}
	c := &p.clients
	if p.random.IntN(3) > 0 {
		p.append(batch.Builder{}, p.nextSerial(), p.random.IntN(4) > 0, func() {})
		return
	}
	if c.retried == 0 {
		c.retried = p.nextSerial()
	}
	serial, builder := c.retried, batch.Builder{Producer: &batch.Producer{ID: 1, Sequence: c.sequence}}
	p.send(func() {}, func() {
		if target := p.reach(p.id); target != nil && target.replica() != nil {
			target.append(builder, serial, true, func() {
				if c.retried == serial && p.random.IntN(2) == 0 { // or the answer is lost
					c.retried, c.sequence = 0, c.sequence+1
				}
			})
		}
	})
}

func (p *process) append(builder batch.Builder, serial uint32, acksAll bool, acknowledged func()) {
	own := p.replica()
	builder.Add(time.Now().UnixMilli(), nil, binary.BigEndian.AppendUint32(nil, serial))
	end := own.log.Bounds().End
	receipt, err := own.Produce(builder.Build(), AppendOptions{AcksAll: acksAll, LeaderEpoch: AnyEpoch})
	if errors.Is(err, kerr.NotEnoughReplicas) {
		p.reached[standstill]++
	}
	if err != nil {
		return
	}
	if receipt.BaseOffset < end {
		p.reached[recognisedRetry]++
	} else {
		p.clients.appended[metadata.Position{Epoch: own.state.LeaderEpoch, Offset: end}] = entry{own.state.LeaderEpoch, serial}
	}
	if own.state.LeaderEpoch < p.partition().LeaderEpoch {
		p.reached[zombieWrite]++
	}
	p.waiting = append(p.waiting, func() bool {
		err := receipt.Wait(p.over)
		if err == nil && acksAll {
			p.checkAcknowledged(receipt.BaseOffset, serial)
			acknowledged()
		}
		return !errors.Is(err, kerr.RequestTimedOut)
	})
}

// respond ends the waits that are over. It may be long before it runs, as for a goroutine that is held up.
func (p *process) respond() {
	p.waiting = slices.DeleteFunc(p.waiting, func(over func() bool) bool { return over() })
}

func (p *process) deleteRecords() {
	own := p.replica()
	if own == nil || own.tracker == nil {
		return
	}
	offset := max(own.highWatermark-p.random.Int64N(5), 0)
	p.clients.deleted = max(p.clients.deleted, offset)
	if deletion, err := own.DeleteRecords(offset); err == nil {
		p.waiting = append(p.waiting, func() bool {
			err := deletion.Wait(p.over)
			if err == nil {
				p.clients.deletedForGood = max(p.clients.deletedForGood, offset)
			}
			return !errors.Is(err, kerr.RequestTimedOut)
		})
	}
}
