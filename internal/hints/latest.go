package hints

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// starts follows a consumer through three requests: it hears that its group has no offset, it asks for the end, and
// it fetches from there. Any two of them are also what a healthy client may do.
type starts struct {
	fetchesDue atomic.Bool

	mu          sync.Mutex
	uncommitted map[place]string // the group
	ends        map[place]int64
}

type place struct {
	client
	topic     string
	partition int32
}

func (h *Hints) noteUncommitted(c client, req *kmsg.OffsetFetchRequest, reply wire.Reply, image *metadata.Image) {
	resp, ok := reply.Response.(*kmsg.OffsetFetchResponse)
	s := &h.starts
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	note := func(group, topic string, partition int32, offset int64) {
		if s.uncommitted == nil || len(s.uncommitted) == maxWatched {
			s.uncommitted, s.ends = map[place]string{}, map[place]int64{}
		}
		if delete(s.uncommitted, place{c, topic, partition}); offset < 0 && image.Topic(topic) != nil {
			s.uncommitted[place{c, topic, partition}] = fmt.Sprintf("%.200s", group)
		}
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			note(req.Group, t.Topic, p.Partition, p.Offset)
		}
	}
	for _, g := range resp.Groups {
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				note(g.Group, messages.TopicName(image, t.Topic, t.TopicID), p.Partition, p.Offset)
			}
		}
	}
	if s.fetchesDue.Store(len(s.uncommitted) > 0); len(s.uncommitted) > 0 {
		h.forgetLater()
	}
}

// forgetLater drops, after one delay or two, what no fetch has followed, as when a tool only shows the lag.
func (h *Hints) forgetLater() {
	s := &h.starts
	var stale map[place]string
	h.later(subject{kind: "starts"}, func(local.Brokers) (again bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for at := range stale {
			delete(s.uncommitted, at)
			delete(s.ends, at)
		}
		stale = maps.Clone(s.uncommitted)
		s.fetchesDue.Store(len(stale) > 0)
		return len(stale) > 0
	})
}

func (s *starts) noteEnds(c client, req *kmsg.ListOffsetsRequest, reply wire.Reply) {
	resp, ok := reply.Response.(*kmsg.ListOffsetsResponse)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !ok || len(s.uncommitted) == 0 {
		return
	}
	wantsEnd := map[place]bool{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			wantsEnd[place{c, t.Topic, p.Partition}] = p.Timestamp == replica.Latest
		}
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if at := (place{c, t.Topic, p.Partition}); wantsEnd[at] && s.uncommitted[at] != "" && p.Offset > 0 {
				s.ends[at] = p.Offset
			}
		}
	}
}

func (h *Hints) watchFirstFetch(call *wire.Call, req *kmsg.FetchRequest, image func() *metadata.Image) {
	s := &h.starts
	if !s.fetchesDue.Load() {
		return
	}
	c := clientOf(call)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range req.Topics {
		topic := messages.TopicName(image(), t.Topic, t.TopicID)
		for _, p := range t.Partitions {
			at := place{c, topic, p.Partition}
			if end := s.ends[at]; end > 0 && end == p.FetchOffset {
				h.checkSkipped(at, s.uncommitted[at], end)
			}
			delete(s.ends, at)
			delete(s.uncommitted, at)
		}
	}
}

func (h *Hints) checkSkipped(at place, group string, end int64) {
	h.later(subject{"started-at-end", group + "\x00" + at.topic, at.partition}, func(brokers local.Brokers) bool {
		if p, stats := brokers.Replica(at.topic, at.partition); p != nil && stats.LogStart < end {
			h.give(subject{kind: "started-at-end", name: group + "\x00" + at.topic},
				fmt.Sprintf("Group %q had no offset in %s-%d, so client %s began at the end, and will not get offsets %d to %d.",
					group, at.topic, at.partition, at.client, stats.LogStart, end-1),
				"To read what is there, set auto.offset.reset=earliest. If the group has committed since, stop it and run klamm group reset with --to start.")
		}
		return false
	})
}
