//go:build compat

package badinput

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

// With COMPAT_BROKER=kafka, this shows that the cases expect what Kafka answers.
func TestABadBatchGetsKafkasErrorAndStoresNothing(t *testing.T) {
	b := harness.Serve(t, map[string]string{
		"message.max.bytes":                   fmt.Sprint(batchtest.MaxBytes),
		"log.message.timestamp.before.max.ms": fmt.Sprint(batchtest.TimestampBeforeMax),
		"log.message.timestamp.after.max.ms":  fmt.Sprint(batchtest.TimestampAfterMax),
	})
	createTopic(t, b.Addr, usualTopic, nil)
	createTopic(t, b.Addr, "compacted", map[string]string{"cleanup.policy": "compact"})
	createTopic(t, b.Addr, "append-time", map[string]string{"message.timestamp.type": "LogAppendTime"})
	conn := dial(t, b.Addr)
	stored := map[string]int64{}
	for _, c := range batchtest.Cases(time.Now().UnixMilli()) {
		topic, version := usualTopic, int16(produceVersion)
		switch {
		case c.Compacted:
			topic = "compacted"
		case c.LogAppendTime:
			topic = "append-time"
		case c.BeforeZstd:
			version = produceBeforeZstd
		}
		if c.KafkaAccepts && b.Kind == harness.Kafka {
			c.Want = nil
		}
		answer, err := conn.produce(version, produceFrame(version, topic, c.Data))
		if err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
		var badRecords []int32
		for _, r := range answer.ErrorRecords {
			badRecords = append(badRecords, r.RelativeOffset)
		}
		if got := kerr.TypedErrorForCode(answer.ErrorCode); got != c.Want || !slices.Equal(badRecords, c.BadRecords) {
			t.Errorf("%s: got %v for records %v, want %v for %v", c.Name, got, badRecords, c.Want, c.BadRecords)
		}
		if answer.ErrorCode == 0 {
			stored[topic] += int64(batch.Batch(c.Data).RecordCount())
		}
		if end, err := conn.endOffset(topic); err != nil || end != stored[topic] {
			t.Fatalf("%s: the log ends at %d, want %d (%v)", c.Name, end, stored[topic], err)
		}
	}
}

// producing sends a batch that must be answered with want.
func producing(name, cause string, crowd int, topic string, records []byte, want *kerr.Error) attack {
	request := produceFrame(produceVersion, topic, records)
	return attack{name: name, cause: cause, crowd: crowd, run: func(c conn) error {
		answer, err := c.produce(produceVersion, request)
		if got := kerr.TypedErrorForCode(answer.ErrorCode); err == nil && got != want {
			return fmt.Errorf("got code %d, want %q", answer.ErrorCode, fmt.Sprint(want))
		}
		return err
	}}
}

// Compressing the bombs takes seconds, so they are made once.
var batchAttacks = sync.OnceValue(func() []attack {
	now := time.Now().UnixMilli()
	damaged := batchtest.Zeros(now, 500_000).Bytes()
	damaged[len(damaged)/2]++
	attacks := []attack{
		producing("wrong CRC", "CRC", 100, usualTopic, damaged, kerr.CorruptMessage),
		producing("batch of 2 MiB", "max.message.bytes", 100, usualTopic, batchtest.Zeros(now, 2*mib).Bytes(), kerr.MessageTooLarge),
		// A block is inflated in one piece. The usual largest batch could hold about this much.
		producing("20 MiB in one snappy block", "", 50, roomyTopic, batchtest.Zeros(now, 20*mib).In(batchtest.Snappy).Bytes(), nil),
		manyBadRecords(now),
	}
	bomb := batchtest.Zeros(now, batch.DefaultMaxInflatedBytes+1)
	for _, f := range batchtest.Compressing {
		topic, crowd := usualTopic, 100
		if f.Codec == batch.Snappy {
			topic, crowd = roomyTopic, 20 // these take 6 MiB or more, so fewer fill the broker's budget
		}
		attacks = append(attacks,
			producing("bomb in "+f.Name, "klamm.batch.max.inflated.bytes", crowd, topic, bomb.In(f).Bytes(), kerr.MessageTooLarge))
	}
	return attacks
})

// manyBadRecords is a small request that asks for a huge answer: an error message for each of two million records.
func manyBadRecords(now int64) attack {
	late := batchtest.New(now+2*batchtest.TimestampAfterMax, slices.Repeat([][]byte{batchtest.Record(0, 0, nil, nil)}, 1000)...)
	partitions := slices.Repeat([]kmsg.ProduceRequestTopicPartition{{Records: late.In(batchtest.ZstdSized).Bytes()}}, 2000)
	request := frame(&kmsg.ProduceRequest{
		Version: produceVersion, Acks: 1, Topics: []kmsg.ProduceRequestTopic{{Topic: usualTopic, Partitions: partitions}},
	})
	return attack{name: "millions of bad records", cause: "message.timestamp.after.max.ms", crowd: 2, run: func(c conn) error {
		response := kmsg.ProduceResponse{Version: produceVersion}
		if err := c.exchange(request, &response); err != nil {
			return err
		}
		for _, p := range response.Topics[0].Partitions {
			if p.ErrorCode != kerr.InvalidTimestamp.Code {
				return fmt.Errorf("got code %d, want INVALID_TIMESTAMP", p.ErrorCode)
			}
		}
		return nil
	}}
}

func TestHostileBatchesTakeLittleMemory(t *testing.T) { withstandEach(t, batchAttacks()) }

func TestBatchesThatInflateToTheLimitAreStored(t *testing.T) {
	full := batchtest.Zeros(time.Now().UnixMilli(), batch.DefaultMaxInflatedBytes)
	var attacks []attack
	for _, f := range []batchtest.Format{batchtest.Snappy, batchtest.ZstdWidest} {
		attacks = append(attacks, producing(f.Name, "", 10, roomyTopic, full.In(f).Bytes(), nil))
	}
	withstandEach(t, attacks)
}

func TestEveryBadInputAtOnce(t *testing.T) {
	newTarget(t).withstand(t, func(a attack) int { return max(a.crowd/5, 2) }, slices.Concat(frameAttacks(), batchAttacks())...)
}
