package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// describeLogDirs gives the sizes of the replicas in the one data folder. A null list of topics asks for all.
func (h *Handlers) describeLogDirs(_ context.Context, _ *wire.Call, req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	space, err := h.dir.Space()
	dir := kmsg.DescribeLogDirsResponseDir{Dir: space.Path, TotalBytes: space.Total, UsableBytes: space.Usable}
	if err != nil {
		h.logger.Error("cannot measure the data folder", "error", err)
		dir.ErrorCode, dir.TotalBytes, dir.UsableBytes = kerr.KafkaStorageError.Code, -1, -1
	}

	asked := map[topicPartition]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[topicPartition{t.Topic, index}] = true
		}
	}
	for stats := range h.replicas.Stats() {
		if req.Topics != nil && !asked[topicPartition{stats.Topic, stats.Partition}] {
			continue
		}
		if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != stats.Topic {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: stats.Topic})
		}
		topic := &dir.Topics[len(dir.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
			Partition: stats.Partition, Size: stats.Size, OffsetLag: max(stats.HighWatermark-stats.LogEnd, 0),
		})
	}

	resp := req.ResponseKind().(*kmsg.DescribeLogDirsResponse)
	resp.Dirs = append(resp.Dirs, dir)
	return resp
}
