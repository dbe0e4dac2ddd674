package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

func listedOffsets(c *brokertest.Conn, version int16, timestamps ...int64) []kmsg.ListOffsetsResponseTopicPartition {
	topic := kmsg.ListOffsetsRequestTopic{Topic: "t"}
	for _, timestamp := range timestamps {
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{CurrentLeaderEpoch: -1, Timestamp: timestamp})
	}
	req := &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{topic}}
	return brokertest.Call[*kmsg.ListOffsetsResponse](c, req).Topics[0].Partitions
}

func TestOffsetsAreFoundByTime(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	expect := func(want map[int64][2]int64) {
		t.Helper()
		for timestamp, found := range want {
			if got := listedOffsets(c, 11, timestamp)[0]; got.ErrorCode != 0 || [2]int64{got.Offset, got.Timestamp} != found {
				t.Errorf("timestamp %d: got %+v, want offset and timestamp %v", timestamp, got, found)
			}
		}
	}
	expect(map[int64][2]int64{-1: {0, -1}, -2: {0, -1}, -3: {-1, -1}, 0: {-1, -1}})
	mustProduce(t, c, "t", 0, buildBatch(batch.Builder{}, 100, "a", "b"))
	mustProduce(t, c, "t", 0, buildBatch(batch.Builder{Codec: batch.LZ4}, 300, "c", "d", "e"))
	mustProduce(t, c, "t", 0, buildBatch(batch.Builder{}, 200, "f"))
	expect(map[int64][2]int64{
		-1: {6, -1}, -2: {0, -1}, -3: {4, 302}, -4: {0, -1}, -5: {-1, -1}, -6: {-1, -1},
		0: {0, 100}, 101: {1, 101}, 150: {2, 300}, 301: {3, 301}, 303: {-1, -1},
	})
}

func TestListOffsetsRefusesWhatItsVersionLacks(t *testing.T) {
	_, c := brokerWithTopic(t, 1)
	expectCode(t, listedOffsets(c, 6, -3)[0].ErrorCode, kerr.UnsupportedVersion)
	expectCode(t, listedOffsets(c, 11, -7)[0].ErrorCode, kerr.UnsupportedVersion)
	expectCode(t, listedOffsets(c, 1, -1, -2)[0].ErrorCode, kerr.InvalidRequest)
}

func TestLeaderEpochAgreesEverywhereAfterARestart(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	mustProduce(t, c, "t", 0, batchOf("a", "b"))
	b.Restart()
	c = b.Dial()
	epoch := describedTopics(c, 13, false, "t")[0].Partitions[0].LeaderEpoch
	if listed := listedOffsets(c, 11, -1)[0].LeaderEpoch; epoch == 0 || listed != epoch {
		t.Errorf("Metadata says %d and ListOffsets %d", epoch, listed)
	}
	mustProduce(t, c, "t", 0, batchOf("c"))
	if stored := batch.Batch(fetched(c, fetchRequest("t", 2))[0].RecordBatches).LeaderEpoch(); stored != epoch {
		t.Errorf("Metadata says %d and the batch %d", epoch, stored)
	}
	for asked, want := range map[int32]int64{0: 2, epoch: 3, epoch + 1: -1} {
		req := &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: epoch, LeaderEpoch: asked}}},
		}}
		if got := brokertest.Call[*kmsg.OffsetForLeaderEpochResponse](c, req).Topics[0].Partitions[0]; got.ErrorCode != 0 || got.EndOffset != want {
			t.Errorf("epoch %d: got %+v, want the end %d", asked, got, want)
		}
	}
}

func TestAFencedReaderIsToldTheCurrentEpoch(t *testing.T) {
	b, _ := brokerWithTopic(t, 1)
	b.Restart()
	c := b.Dial()
	topic := describedTopics(c, 13, false, "t")[0]
	req := fetchRequest("t", 0)
	req.Version, req.Topics[0].TopicID, req.Topics[0].Partitions[0].CurrentLeaderEpoch = 16, topic.TopicID, 0
	p := fetched(c, req)[0]
	expectCode(t, p.ErrorCode, kerr.FencedLeaderEpoch)
	if want := topic.Partitions[0]; p.CurrentLeader.LeaderID != want.Leader || p.CurrentLeader.LeaderEpoch != want.LeaderEpoch {
		t.Errorf("told of %+v, want leader %d in epoch %d", p.CurrentLeader, want.Leader, want.LeaderEpoch)
	}
}
