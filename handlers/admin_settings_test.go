package handlers_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

// configured is something that has settings.
type configured struct {
	kind kmsg.ConfigResourceType
	name string
}

var (
	topicT      = configured{kmsg.ConfigResourceTypeTopic, "t"}
	thisBroker  = configured{kmsg.ConfigResourceTypeBroker, "1"}
	everyBroker = configured{kmsg.ConfigResourceTypeBroker, ""}
)

// alter sets each NAME=VALUE, and removes each NAME.
func (r configured) alter(c *brokertest.Conn, edits ...string) (code int16) {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, edit := range edits {
		change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: edit, Op: kmsg.IncrementalAlterConfigOpDelete}
		if name, value, ok := strings.Cut(edit, "="); ok {
			change.Name, change.Op, change.Value = name, kmsg.IncrementalAlterConfigOpSet, &value
		}
		resource.Configs = append(resource.Configs, change)
	}
	req := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	return brokertest.Call[*kmsg.IncrementalAlterConfigsResponse](c, req).Resources[0].ErrorCode
}

func (r configured) mustAlter(t *testing.T, c *brokertest.Conn, edits ...string) {
	t.Helper()
	expectCode(t, r.alter(c, edits...), nil)
}

func expectSizeLimit(t *testing.T, c *brokertest.Conn, limit int) {
	t.Helper()
	const overhead = 100
	mustProduce(t, c, "t", 0, batchOf(strings.Repeat("x", limit-overhead)))
	expectCode(t, produced(c, produceRequest("t", 0, batchOf(strings.Repeat("x", limit)))).ErrorCode, kerr.MessageTooLarge)
}

func TestStrongestSettingAppliesAtOnceAndAllAreKept(t *testing.T) {
	b := brokertest.Start(t, map[string]string{"message.max.bytes": "1000"})
	b.CreateTopic("t", 1)
	c := b.Dial()
	expectSizeLimit(t, c, 1000)
	everyBroker.mustAlter(t, c, "message.max.bytes=2000")
	expectSizeLimit(t, c, 2000)
	thisBroker.mustAlter(t, c, "message.max.bytes=3000")
	expectSizeLimit(t, c, 3000)
	topicT.mustAlter(t, c, "max.message.bytes=4000")
	expectSizeLimit(t, c, 4000)

	b.Restart()
	c = b.Dial()
	expectSizeLimit(t, c, 4000)
	topicT.mustAlter(t, c, "max.message.bytes")
	expectSizeLimit(t, c, 3000)
	thisBroker.mustAlter(t, c, "message.max.bytes")
	expectSizeLimit(t, c, 2000)
	everyBroker.mustAlter(t, c, "message.max.bytes")
	expectSizeLimit(t, c, 1000)

	b.Restart()
	expectSizeLimit(t, b.Dial(), 1000)
}

func TestChangedSegmentSizeReachesAnOpenLog(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	expectSegmentsAfterTwoWrites := func(want int) {
		t.Helper()
		for range 2 {
			mustProduce(t, c, "t", 0, batchOf(strings.Repeat("x", 600_000)))
		}
		if segments, _ := filepath.Glob(filepath.Join(b.Dir, "t-0", "*.log")); len(segments) != want {
			t.Fatalf("there are %d segments, want %d", len(segments), want)
		}
	}
	expectSegmentsAfterTwoWrites(1)
	everyBroker.mustAlter(t, c, "log.segment.bytes=1048576")
	expectSegmentsAfterTwoWrites(3)
	b.Restart()
	c = b.Dial()
	expectSegmentsAfterTwoWrites(5)
	topicT.mustAlter(t, c, "segment.bytes=9000000")
	expectSegmentsAfterTwoWrites(5)
}

func TestChangedCodecAndTimestampTypeShapeTheNextBatch(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	expectStored := func(codec batch.Codec, brokersTime bool) {
		t.Helper()
		offset := mustProduce(t, c, "t", 0, buildBatch(batch.Builder{}, 100, "a", "b"))
		p := fetched(c, fetchRequest("t", offset))[0]
		expectValues(t, p, "a", "b")
		if stored := batch.Batch(p.RecordBatches); stored.Codec() != codec || (stored.MaxTimestamp() != 101) != brokersTime {
			t.Fatalf("the batch is in %v, with the time %d", stored.Codec(), stored.MaxTimestamp())
		}
	}
	expectStored(batch.None, false)
	topicT.mustAlter(t, c, "compression.type=lz4", "message.timestamp.type=LogAppendTime")
	expectStored(batch.LZ4, true)
	b.Restart()
	c = b.Dial()
	expectStored(batch.LZ4, true)
}

func TestRefusedAlterationChangesNothing(t *testing.T) {
	b, c := brokerWithTopic(t, 1, "max.message.bytes", "1000")
	expectCode(t, topicT.alter(c, "max.message.bytes=5000", "retention.ms=soon"), kerr.InvalidConfig)
	expectSizeLimit(t, c, 1000)
	b.Restart()
	expectSizeLimit(t, b.Dial(), 1000)
}

func TestSettingsTooLargeForOneCommitAreRefused(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	var edits []string
	for _, name := range strings.Fields("a b c d e f g h i") {
		edits = append(edits, name+"="+strings.Repeat("x", 30_000))
	}
	expectCode(t, everyBroker.alter(c, edits...), kerr.PolicyViolation)
	everyBroker.mustAlter(t, c, append(edits[:8], "message.max.bytes=1000")...)
	b.Restart()
	expectSizeLimit(t, b.Dial(), 1000)
}

func TestValueOfAnUnknownSettingIsNeitherShownNorLogged(t *testing.T) {
	b, c := brokerWithTopic(t, 1)
	everyBroker.mustAlter(t, c, "vendor.api.password=hush")
	req := &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: everyBroker.kind}}}
	shown := brokertest.Call[*kmsg.DescribeConfigsResponse](c, req).Resources[0].Configs
	if len(shown) != 1 || shown[0].Value != nil || !shown[0].IsSensitive {
		t.Fatalf("described as %+v", shown)
	}
	if s := shown[0].ConfigSynonyms; len(s) != 1 || s[0].Name != "vendor.api.password" || s[0].Value != nil || s[0].Source != shown[0].Source {
		t.Errorf("want the setting as its own synonym, without a value; got %+v", s)
	}
	if log := b.Log(); strings.Contains(log, "hush") || !strings.Contains(log, "vendor.api.password") {
		t.Error("the log must have the name, and not the value")
	}
}
