package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/compat/report"
)

const (
	maxReplicas = 3
	// lookTime bounds one look at a topic, which may have been aimed at a broker that has just gone.
	lookTime = 15 * time.Second
)

// judge is the runner's own client. It talks to the brokers directly, not through a proxy.
type judge struct {
	*kadm.Client
	raw *kgo.Client
}

// Reach returns an error unless a broker answers at one of the addresses.
func Reach(ctx context.Context, addrs []string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Ping(ctx)
}

func (t *trial) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(t.target.Addrs...), kgo.ClientID("klamm-compat"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(lookInterval), kgo.RetryBackoffFn(func(int) time.Duration { return 4 * lookInterval }),
		kgo.FetchMaxWait(4 * lookInterval), kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(largeLimit),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, options...)...)
	t.must("make a client", err)
	return client
}

func (t *trial) admin() *judge {
	if t.judge == nil {
		raw := t.connect()
		t.judge = &judge{kadm.NewClient(raw), raw}
	}
	return t.judge
}

// needAPI ends the scenario as unsupported if the broker lacks a request.
func (t *trial) needAPI(key kmsg.Key) {
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.ctx, t.admin().raw)
	t.must("list the broker's APIs", err)
	if !slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key.Int16() }) {
		t.skip(report.Unsupported, "the broker does not serve "+key.Name())
	}
}

func (t *trial) topicName() string {
	t.admin()
	t.topics = append(t.topics, fmt.Sprint(t.prefix, "-topic", len(t.topics)))
	return t.topics[len(t.topics)-1]
}

func (t *trial) group() string {
	t.admin()
	t.groups = append(t.groups, fmt.Sprint(t.prefix, "-group", len(t.groups)))
	return t.groups[len(t.groups)-1]
}

func (t *trial) brokers() []int32 {
	metadata, err := t.admin().BrokerMetadata(t.ctx)
	t.must("list the brokers", err)
	return metadata.Brokers.NodeIDs()
}

func (t *trial) replicas() int16 { return int16(min(len(t.brokers()), maxReplicas)) }

// topic creates one with settings in name, value pairs, and waits until every broker knows it.
func (t *trial) topic(partitions int32, settings ...string) string {
	configs := map[string]*string{}
	for pair := range slices.Chunk(settings, 2) {
		configs[pair[0]] = &pair[1]
	}
	topic := t.topicName()
	_, err := t.admin().CreateTopic(t.ctx, partitions, t.replicas(), configs, topic)
	t.must("create a topic", err)
	t.awaitPartitions(topic, partitions)
	t.await("the new topic's leaders to serve", func() error {
		_, err := t.offsets(t.admin().ListEndOffsets, topic)
		return err
	})
	return topic
}

// awaitPartitions waits until every broker lists that many, each with a leader. None stands for no such topic.
func (t *trial) awaitPartitions(topic string, count int32) {
	for _, id := range t.brokers() {
		awaitEqual(t, fmt.Sprint("partitions according to broker ", id), count, func() (int32, error) {
			leaders, err := t.leaders(t.admin().raw.Broker(int(id)), topic)
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				err = nil
			}
			return int32(len(leaders)), err
		})
	}
}

func (t *trial) leaders(from kmsg.Requestor, topic string) ([]int32, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	metadata, err := request.RequestWith(t.ctx, from)
	if err != nil {
		return nil, err
	}
	var leaders []int32
	for _, described := range metadata.Topics {
		err = kerr.ErrorForCode(described.ErrorCode)
		slices.SortFunc(described.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return cmp.Compare(a.Partition, b.Partition) })
		for _, p := range described.Partitions {
			if p.Leader < 0 {
				return nil, fmt.Errorf("partition %d has no leader", p.Partition)
			}
			leaders = append(leaders, p.Leader)
		}
	}
	return leaders, err
}

// byPartition is one topic's offsets.
type byPartition = map[int32]int64

func (t *trial) offsets(list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) (byPartition, error) {
	listed, err := list(t.ctx, topic)
	if err = errors.Join(err, listed.Error()); err != nil {
		return nil, err
	}
	if len(listed[topic]) == 0 {
		return nil, kerr.UnknownTopicOrPartition
	}
	offsets := byPartition{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	return offsets, nil
}

// write stores records, and returns them with their offsets and timestamps.
func (t *trial) write(records []protocol.Record, options ...kgo.Opt) []protocol.Record {
	if len(options) == 0 {
		return t.writeWith(t.admin().raw, records)
	}
	client := t.connect(options...)
	defer client.Close()
	return t.writeWith(client, records)
}

func (t *trial) writeWith(client *kgo.Client, records []protocol.Record) []protocol.Record {
	var sent []*kgo.Record
	for _, r := range records {
		record := &kgo.Record{Topic: r.Topic, Partition: max(r.Partition, 0), Key: r.Key, Value: r.Value}
		if r.Timestamp != protocol.Unset {
			record.Timestamp = time.UnixMilli(r.Timestamp)
		}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		sent = append(sent, record)
	}
	// An idempotent producer heeds no context while a batch is in doubt.
	done := make(chan error, 1)
	go func() { done <- client.ProduceSync(t.ctx, sent...).FirstErr() }()
	select {
	case err := <-done:
		t.must("write records", err)
	case <-t.ctx.Done():
		t.must("write records", context.Cause(t.ctx))
	}
	return plain(sent)
}

// read returns all that a reader at that isolation level can see of a topic now, by partition and offset.
func (t *trial) read(topic string, committed bool) ([]*kgo.Record, error) {
	list, level := t.admin().ListEndOffsets, kgo.ReadUncommitted()
	if committed {
		list, level = t.admin().ListCommittedOffsets, kgo.ReadCommitted()
	}
	ends, err := t.offsets(list, topic)
	if err != nil {
		return nil, err
	}
	starts := map[int32]kgo.Offset{}
	for partition, end := range ends {
		if end > 0 {
			starts[partition] = kgo.NewOffset().AtStart()
		}
	}
	if len(starts) == 0 {
		return nil, nil
	}
	unfinished := len(starts)
	client := t.connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords())
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.ctx, lookTime)
	defer cancel()
	var records []*kgo.Record
	var size budget
	for unfinished > 0 {
		fetches := client.PollFetches(ctx)
		if err := errors.Join(fetches.Err(), size.spend(plain(fetches.Records()))); err != nil {
			return nil, fmt.Errorf("reading the topic: %w", err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset < ends[r.Partition] && !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset == ends[r.Partition]-1 {
				unfinished--
			}
		}
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return records, nil
}

// awaitStored reads a topic until it has that many records or more. With acks below all they may not show at once.
func (t *trial) awaitStored(topic string, count int) (stored []*kgo.Record) {
	t.await(fmt.Sprint(count, " records in the topic"), func() (err error) {
		if stored, err = t.read(topic, false); err == nil && len(stored) < count {
			err = fmt.Errorf("%d records", len(stored))
		}
		return err
	})
	return stored
}

// expectStored checks that a topic of one partition holds these records as committed, and no others.
func (t *trial) expectStored(want []protocol.Record) (stored []*kgo.Record) {
	last := want[len(want)-1]
	t.await(fmt.Sprintf("%d records in the topic, ending with %s", len(want), content(last)), func() (err error) {
		if stored, err = t.read(last.Topic, true); err != nil {
			return err
		}
		if len(stored) < len(want) && !slices.Contains(describe(plain(stored), content), content(last)) {
			return fmt.Errorf("%d records", len(stored))
		}
		return nil
	})
	t.sameRecords("in the topic", describe(want, content), describe(plain(stored), content))
	return stored
}

func (t *trial) deleteBefore(topic string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	deleted, err := t.admin().DeleteRecords(t.ctx, offsets)
	t.must("delete records", errors.Join(err, deleted.Error()))
}
