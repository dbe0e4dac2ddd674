package group

import (
	"time"

	"github.com/klamm/klamm/coordinator/group/internal/record"
)

// scheduleSweep keeps the retention check running for exactly as long as the shard has groups.
func (s *shard) scheduleSweep() {
	switch {
	case len(s.groups) > 0 && s.sweeper == nil:
		s.sweeper = time.AfterFunc(s.c.config.RetentionCheckInterval, s.sweep)
	case len(s.groups) == 0 && s.sweeper != nil:
		s.sweeper.Stop()
		s.sweeper = nil
	}
}

// sweep deletes the offsets that have expired, and the groups that then have neither offsets nor members.
func (s *shard) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sweeper == nil {
		return
	}
	s.sweeper.Reset(s.c.config.RetentionCheckInterval)
	if s.unavailable != nil {
		return
	}

	now, busy := time.Now(), s.unapplied()
	var tombstones []record.Record
	for _, g := range s.groups {
		expiry := g.membership().Expiry()
		kept := false
		for topic := range g.offsets.Topics() {
			for partition, commit := range g.offsets.Partitions(topic) {
				tombstone := offsetTombstone(g, topic, partition)
				stale := !s.exists(topic, commit.TopicID) || expiry.Expired(topic, commit, now, s.c.config.OffsetRetention)
				if stale && !busy.offsets[tombstone] {
					tombstones = append(tombstones, tombstone)
				} else {
					kept = true
				}
			}
		}
		if !kept && g.membership().Vacant() && !busy.groups[g.id] && s.dissolve(g) == nil {
			tombstones = append(tombstones, record.Group{Group: g.id})
		}
	}
	s.discard(tombstones)
}

// dropOrphans deletes, among the suspected topics, the offsets whose topic is gone. Readers skip them already.
func (s *shard) dropOrphans(suspected func(topic string) bool) {
	busy := s.unapplied()
	var tombstones []record.Record
	for _, g := range s.groups {
		for topic := range g.offsets.Topics() {
			if !suspected(topic) {
				continue
			}
			for partition, commit := range g.offsets.Partitions(topic) {
				if tombstone := offsetTombstone(g, topic, partition); !s.exists(topic, commit.TopicID) && !busy.offsets[tombstone] {
					tombstones = append(tombstones, tombstone)
				}
			}
		}
	}
	s.discard(tombstones)
}

func offsetTombstone(g *group, topic string, partition int32) record.Offset {
	return record.Offset{Group: g.id, TopicPartition: TopicPartition{Topic: topic, Partition: partition}}
}

// busyKeys are those with a write on its way, or in a transaction. What memory holds for them is out of date, and
// a tombstone would land behind that write and delete it, so they wait for the next sweep.
type busyKeys struct {
	offsets map[record.Offset]bool // as their tombstones
	groups  map[string]bool
}

func (s *shard) unapplied() busyKeys {
	busy := busyKeys{offsets: map[record.Offset]bool{}, groups: map[string]bool{}}
	held := func(groupID string, tp TopicPartition) {
		busy.offsets[record.Offset{Group: groupID, TopicPartition: tp}], busy.groups[groupID] = true, true
	}
	for _, g := range s.groups {
		for tp := range g.offsets.Held() {
			held(g.id, tp)
		}
	}
	for r := range s.journal.Unapplied() {
		switch r := r.(type) {
		case record.Pending:
			held(r.Group, r.TopicPartition)
		case record.Offset:
			held(r.Group, r.TopicPartition)
		case record.Consumer:
			busy.groups[r.Group] = true
		case record.Group:
			busy.groups[r.Group] = true
		}
	}
	return busy
}

// discard leaves what it cannot write to the next sweep.
func (s *shard) discard(tombstones []record.Record) {
	if err := s.writeTombstones(tombstones, func(error) {}); err != nil {
		s.c.logger.Warn("cannot delete old offsets", "partition", s.partition, "error", err)
	}
}
