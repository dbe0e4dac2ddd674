package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/overview"
)

type groupRow struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	State   string `json:"state"`
	Members int    `json:"members"`
	Lag     int64  `json:"lag"`
}

type groupView struct {
	overview.Group
	Lag        int64          `json:"lag"`
	Partitions []positionView `json:"partitions"`
}

// positionView is a group's place in a partition that it reads or has read. Where it has committed nothing, all that is
// there counts as lag. What this process cannot know is -1.
type positionView struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed int64  `json:"committed"`
	End       int64  `json:"end"`
	Lag       int64  `json:"lag"`
	Member    string `json:"member"`
}

func listGroups(r *http.Request, brokers local.Brokers) (any, error) {
	return pageOf(r, brokers.GroupNames(r.Context()), func(name string) groupRow {
		g, _ := groupOf(r.Context(), brokers, name) // one that has just gone has no state
		return groupRow{name, g.Type, g.State, len(g.Members), g.Lag}
	})
}

func describeGroup(r *http.Request, brokers local.Brokers) (any, error) {
	return groupOf(r.Context(), brokers, r.PathValue("group"))
}

func groupOf(ctx context.Context, brokers local.Brokers, name string) (v groupView, err error) {
	if v.Group, err = brokers.Group(ctx, name); err != nil {
		return v, err
	}
	positions := map[metadata.TopicPartition]*positionView{}
	at := func(topic string, index int32) *positionView {
		key := metadata.TopicPartition{Topic: topic, Partition: index}
		if positions[key] == nil {
			positions[key] = &positionView{Topic: topic, Partition: index, Committed: -1, End: -1, Lag: -1}
		}
		return positions[key]
	}
	for _, o := range v.Offsets {
		at(o.Topic, o.Partition).Committed = o.Offset
	}
	for _, m := range v.Members {
		for topic, indexes := range m.Assignment {
			for _, index := range indexes {
				at(topic, index).Member = m.ID
			}
		}
	}
	v.Partitions = []positionView{}
	for _, position := range positions {
		if p, s := brokers.Replica(position.Topic, position.Partition); p != nil {
			position.End, position.Lag = s.HighWatermark, max(s.HighWatermark-max(position.Committed, s.LogStart), 0)
			v.Lag += position.Lag
		}
		v.Partitions = append(v.Partitions, *position)
	}
	slices.SortFunc(v.Partitions, func(a, b positionView) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return v, nil
}
