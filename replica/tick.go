package replica

import (
	"maps"
	"time"

	"github.com/klamm/klamm/log"
)

// tick does for the replicated partitions what only the passing of time calls for: it finds the followers that lag,
// ends the wait for an election, reports compaction, and saves the high watermarks.
func (m *Manager) tick() {
	ticker := time.NewTicker(max(min(m.timing.maxLag/2, time.Second), time.Millisecond))
	defer ticker.Stop()
	saved, savedAt := map[log.PartitionID]int64{}, time.Now()
	for stopping := false; !stopping; {
		select {
		case <-m.ctx.Done():
			stopping = true
		case <-ticker.C:
		}
		var watermarks map[log.PartitionID]int64
		if stopping || time.Since(savedAt) >= m.timing.watermarkInterval {
			watermarks, savedAt = map[log.PartitionID]int64{}, time.Now()
		}
		m.reviewAll(watermarks)
		if watermarks == nil || maps.Equal(watermarks, saved) {
			continue
		}
		if err := m.dir.SaveWatermarks(watermarks); err != nil {
			m.logger.Error("cannot save the high watermarks", "error", err)
		} else {
			saved = watermarks
		}
	}
}

// reviewAll also collects the high watermarks, unless that map is nil.
func (m *Manager) reviewAll(watermarks map[log.PartitionID]int64) {
	now := time.Now()
	for _, t := range m.topics() {
		for i := 0; t.replicated && i < len(t.partitions); i++ {
			if p := t.partitions[i]; p != nil {
				p.mu.Lock()
				if p.review(now); watermarks != nil && p.highWatermark > 0 {
					watermarks[p.id] = p.highWatermark
				}
				p.mu.Unlock()
			}
		}
	}
}
