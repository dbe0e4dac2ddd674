package telemetry

import (
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
)

// maxPositions bounds the committed offsets that a broker shows, since any client can make more.
const maxPositions = 100_000

// Broker is where the figures of one broker come from. Each scrape calls each function once.
type Broker struct {
	ID           int32
	Wire         *WireCounters
	Image        func() *metadata.Image
	Events       func() replica.Events
	Partitions   func() iter.Seq[replica.Stats]
	Topics       func() iter.Seq[replica.Traffic]
	Positions    func() iter.Seq[group.Position]
	Transactions func() txn.Stats
	Cleaner      func() log.CleanerStats
}

type registered struct {
	Broker
	since time.Time
}

func (b *registered) label() attribute.KeyValue {
	return attribute.String("broker", strconv.Itoa(int(b.ID)))
}

// brokers are those that a server shows. The lock is held while they are read, and never while a client is written to.
type brokers struct {
	mu   sync.RWMutex
	list []*registered
}

// snapshot is one broker as a scrape saw it.
type snapshot struct {
	broker           attribute.KeyValue
	wire             *WireCounters
	image            *metadata.Image
	controller       bool
	events           replica.Events
	partitions       []replica.Stats
	topics           []replica.Traffic
	positions        []group.Position
	omittedPositions int64
	transactions     txn.Stats
	cleaner          log.CleanerStats

	// highWatermarks is shared by all brokers: a group's coordinator need not hold what the group reads.
	highWatermarks map[metadata.TopicPartition]int64
}

func (bs *brokers) snapshots() []*snapshot {
	bs.mu.RLock()
	defer bs.mu.RUnlock()
	var all []*snapshot
	highWatermarks := map[metadata.TopicPartition]int64{}
	for _, b := range bs.list {
		s := &snapshot{
			broker: b.label(), wire: b.Wire, cleaner: b.Cleaner(), highWatermarks: highWatermarks,
			partitions: slices.Collect(b.Partitions()), topics: slices.Collect(b.Topics()),
		}
		s.image, s.events, s.transactions = b.Image(), b.Events(), b.Transactions()
		s.controller = s.image.Controller.ID == b.ID
		for p := range b.Positions() {
			if len(s.positions) < maxPositions {
				s.positions = append(s.positions, p)
			} else {
				s.omittedPositions++
			}
		}
		for _, p := range s.partitions {
			if key := (metadata.TopicPartition{Topic: p.Topic, Partition: p.Partition}); !p.Offline {
				highWatermarks[key] = max(highWatermarks[key], p.HighWatermark)
			}
		}
		all = append(all, s)
	}
	return all
}

// lag is unknown without an offset, or without a working replica of the partition in this process.
func (s *snapshot) lag(p group.Position) (records int64, known bool) {
	end, held := s.highWatermarks[metadata.TopicPartition{Topic: p.Topic, Partition: p.Partition}]
	return max(end-p.Offset, 0), held && p.Offset >= 0
}
