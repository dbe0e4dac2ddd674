//go:build compat

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var (
	compactionTime = &metric{name: "Until compacted", unit: "ms"}
	compactionCPU  = &metric{name: "Broker CPU", unit: "ms"}
	compactionRSS  = &metric{name: "Peak memory", unit: "MiB", atMost: 400}
)

const (
	compactedTopic = "compacted"
	distinctKeys   = 10_000_000
	overwriteEvery = 10
	keyedRecords   = distinctKeys + distinctKeys/overwriteEvery
)

// compaction writes ten million keys to one partition and then every tenth again, turns compaction on, waits until
// the last old value is gone, and reads back every record. The time includes up to two rounds of log.cleaner.backoff.ms.
var compaction = workload{
	name:     "compaction",
	metrics:  []*metric{compactionTime, compactionCPU, compactionRSS},
	settings: map[string]string{"log.cleaner.backoff.ms": "500"},
	once:     true,
	measure:  measureCompaction,
}

// keyAt returns the number of the key that was written at an offset. A record's value is its offset.
func keyAt(offset int64) uint64 {
	if offset >= distinctKeys {
		offset = (offset - distinctKeys) * overwriteEvery
	}
	return uint64(offset)
}

func overwritten(offset int64) bool { return offset < distinctKeys && offset%overwriteEvery == 0 }

func measureCompaction(ctx context.Context, broker *harness.Broker) (sample, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MaxBufferedRecords(100_000))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	if _, err := admin.CreateTopic(ctx, 1, 1, nil, compactedTopic); err != nil {
		return nil, err
	}
	first := kgo.AbortingFirstErrPromise(client)
	for offset := range int64(keyedRecords) {
		both := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), keyAt(offset)), uint64(offset))
		client.Produce(ctx, &kgo.Record{Topic: compactedTopic, Key: both[:8], Value: both[8:]}, first.Promise())
	}
	if err := errors.Join(client.Flush(ctx), first.Err()); err != nil {
		return nil, err
	}

	c, err := costOf(broker, func() error {
		if err := startCompaction(ctx, client); err != nil {
			return err
		}
		return awaitCompaction(ctx, broker)
	})
	if err == nil {
		err = checkCompacted(ctx, client)
	}
	after, errAfter := broker.Usage()
	s := sample{compactionTime: milliseconds(c.Time), compactionCPU: milliseconds(c.CPU), compactionRSS: mebibytes(after.PeakRSS)}
	return s, errors.Join(err, errAfter)
}

// startCompaction also sends one more record, since Kafka rolls a segment only for an append.
func startCompaction(ctx context.Context, client *kgo.Client) error {
	altered, err := kadm.NewClient(client).AlterTopicConfigs(ctx, []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: new("compact")},
		{Name: "max.compaction.lag.ms", Value: new("1")},
	}, compactedTopic)
	if err == nil {
		err = altered[0].Err
	}
	if err != nil {
		return err
	}
	time.Sleep(200 * time.Millisecond) // Kafka applies settings after it has answered
	return client.ProduceSync(ctx, &kgo.Record{Topic: compactedTopic, Key: []byte("last"), Value: []byte{}}).FirstErr()
}

func awaitCompaction(ctx context.Context, broker *harness.Broker) error {
	const lastOverwritten = distinctKeys - overwriteEvery
	for {
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.FetchMaxPartitionBytes(1),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{compactedTopic: {0: kgo.NewOffset().At(lastOverwritten)}}))
		if err != nil {
			return err
		}
		fetches := client.PollRecords(ctx, 1)
		client.Close()
		if err := fetches.Err(); err != nil || fetches.Records()[0].Offset > lastOverwritten {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func checkCompacted(ctx context.Context, client *kgo.Client) error {
	client.AddConsumeTopics(compactedTopic)
	for next := int64(0); next < keyedRecords; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("at offset %d: %w", next, err)
		}
		for r := range fetches.RecordsAll() {
			if overwritten(next) {
				next++
			}
			if next < keyedRecords && (r.Offset != next || len(r.Key) != 8 || len(r.Value) != 8 ||
				binary.BigEndian.Uint64(r.Key) != keyAt(next) || binary.BigEndian.Uint64(r.Value) != uint64(next)) {
				return fmt.Errorf("got offset %d where %d was due, or the wrong key or value", r.Offset, next)
			}
			next++
		}
	}
	return nil
}
