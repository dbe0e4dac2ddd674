package handlers

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// An answer about more than bulkyPartitions takes its turn. What producers, consumers and followers ask all day does not.
const bulkyPartitions = 2000

// bulky marks a row whose answers can be far larger than its requests.
func bulky[R kmsg.Request](row wire.API, is func(R) bool) wire.API {
	row.Bulky = func(req kmsg.Request) bool { return is(req.(R)) }
	return row
}

func always(kmsg.Request) bool { return true }

func wideProduce(req *kmsg.ProduceRequest) bool {
	partitions := len(req.Topics)
	for _, t := range req.Topics {
		partitions += len(t.Partitions)
	}
	return partitions > bulkyPartitions
}

func wideFetch(req *kmsg.FetchRequest) bool {
	partitions := 0
	for _, t := range req.Topics {
		partitions += len(t.Partitions)
	}
	return partitions > bulkyPartitions && fetchingRun(req).ID < 0
}

func (h *Handlers) wideMetadata(req *kmsg.MetadataRequest) bool {
	image, partitions := h.cluster.Image(), len(req.Topics)
	if asksForEveryTopic(req) {
		for t := range image.Topics() {
			if partitions += int(t.PartitionCount()); partitions > bulkyPartitions {
				break
			}
		}
	}
	for _, asked := range req.Topics {
		t := image.TopicByID(asked.TopicID)
		if t == nil && asked.Topic != nil {
			t = image.Topic(*asked.Topic)
		}
		if t != nil {
			partitions += int(t.PartitionCount())
		}
	}
	return partitions > bulkyPartitions
}

// wideOffsetFetch is also true if a group is asked for all its offsets.
func wideOffsetFetch(req *kmsg.OffsetFetchRequest) bool {
	all, partitions := req.Version < 8 && req.Topics == nil, 0
	for _, t := range req.Topics {
		partitions += len(t.Partitions)
	}
	for _, g := range req.Groups {
		all = all || g.Topics == nil
		for _, t := range g.Topics {
			partitions += len(t.Partitions)
		}
	}
	return all || partitions > bulkyPartitions
}
