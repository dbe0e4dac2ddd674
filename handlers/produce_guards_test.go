package handlers

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/fuzztest"
)

// FuzzInspectProduce holds that the walk passes what the decoder takes, and nothing on which it would spend much.
func FuzzInspectProduce(f *testing.F) {
	req := kmsg.ProduceRequest{TransactionID: new("x"), Topics: []kmsg.ProduceRequestTopic{
		{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("records")}, {Partition: 1}}}, {Topic: "b"},
	}}
	req.UnknownTags.Set(1, []byte("tag"))
	req.Topics[0].Partitions[0].UnknownTags.Set(300, nil)
	const versions = 14
	for req.Version = range versions {
		f.Add(uint8(req.Version), req.AppendTo(nil))
	}
	f.Fuzz(func(t *testing.T, version uint8, body []byte) {
		req := &kmsg.ProduceRequest{Version: int16(version % versions)}
		if refusal := inspectProduce(req, body); refusal == nil {
			fuzztest.Within(t, maxProduceEntries*200, func() { _ = req.ReadFrom(body) })
		} else if len(body) < maxProduceEntries && req.ReadFrom(body) == nil {
			t.Errorf("a request that decodes is refused: %v", refusal)
		}
	})
}
