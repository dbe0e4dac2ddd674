//go:build compat && slow

package limits

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	fewDescriptors          = 1024
	topics, topicPartitions = 4, 5000
)

func TestTwentyThousandPartitionsNeedFewDescriptors(t *testing.T) {
	b := newTarget(t, fewDescriptors)
	var names []string
	for i := range topics {
		names = append(names, fmt.Sprint("many-", i))
		b.createTopic(names[i], topicPartitions)
	}
	for pass, end := range []func(){func() { b.must(b.Stop()) }, b.Kill, nil} {
		b.withinMemory(func(b target) {
			b.writeEach(names, pass)
			b.readEach(names, pass+1)
		})
		if end != nil {
			end()
			b.must(b.Restart())
			t.Logf("ready again after %v", b.ReadyAfter)
		}
	}
	b.expectNoLackOfDescriptors()
}

func TestConnectionsLeaveDescriptorsForTheLogs(t *testing.T) {
	b := newTarget(t, fewDescriptors)
	b.createTopic("late", 1000)
	by := b.newBystander()
	writer := b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	b.must(writer.ProduceSync(b.ctx, &kgo.Record{Topic: "late"}).FirstErr())

	crowded, leave := context.WithCancel(b.ctx)
	defer leave()
	for range 2 * fewDescriptors {
		_, err := dial(crowded, b.Addr)
		b.must(err)
	}
	harness.Eventually(t, func() error {
		if log := b.Log(); !strings.Contains(log, "new connections wait") && !strings.Contains(log, "cannot accept") {
			return fmt.Errorf("%d connections have met no limit", 2*fewDescriptors)
		}
		return nil
	})
	var records []*kgo.Record
	for p := range int32(1000) {
		records = append(records, &kgo.Record{Topic: "late", Partition: p})
	}
	b.must(writer.ProduceSync(harness.Context(t), records...).FirstErr())
	b.must(by.round(b.ctx))

	leave()
	b.must(b.client().Ping(b.ctx))
	b.expectNoLackOfDescriptors()
}

func (b target) expectNoLackOfDescriptors() {
	if strings.Contains(b.Log(), "too many open files") {
		b.t.Error("the broker ran out of descriptors")
	}
}

func valueOf(topic string, partition int32, offset int) string {
	return fmt.Sprint(topic, "/", partition, "@", offset)
}

func (b target) writeEach(topics []string, offset int) {
	var records []*kgo.Record
	for _, topic := range topics {
		for p := range int32(topicPartitions) {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Value: []byte(valueOf(topic, p, offset))})
		}
	}
	writer := b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(len(records)))
	defer writer.Close()
	b.must(writer.ProduceSync(b.ctx, records...).FirstErr())
}

// readEach wants just the records that writeEach has written to each partition.
func (b target) readEach(topics []string, each int) {
	reader := b.client(kgo.ConsumeTopics(topics...))
	defer reader.Close()
	seen := map[string]bool{}
	for len(seen) < len(topics)*topicPartitions*each {
		fetches := reader.PollFetches(b.ctx)
		b.must(fetches.Err())
		for r := range fetches.RecordsAll() {
			want := valueOf(r.Topic, r.Partition, int(r.Offset))
			if string(r.Value) != want || seen[want] {
				b.t.Fatalf("read %q at %s, which was seen before: %v", r.Value, want, seen[want])
			}
			seen[want] = true
		}
	}
}
