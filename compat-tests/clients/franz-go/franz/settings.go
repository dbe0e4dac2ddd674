package franz

import (
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func commonOptions(bootstrap string, s protocol.Settings) []kgo.Opt {
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(bootstrap, ",")...),
		kgo.ClientID(s.ClientID),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.FetchMaxWait(250 * time.Millisecond),
		kgo.RecordPartitioner(partitioner{kgo.UniformBytesPartitioner(64<<10, true, true, nil)}),
		kgo.ConsumeResetOffset(map[string]kgo.Offset{"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd()}[s.OffsetReset]),
	}
	if acks, ok := map[string]kgo.Acks{"0": kgo.NoAck(), "1": kgo.LeaderAck()}[s.Acks]; ok {
		options = append(options, kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite())
	}
	if codec, ok := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[s.Compression]; ok {
		options = append(options, kgo.ProducerBatchCompression(codec))
	}
	if s.TransactionalID != "" {
		options = append(options, kgo.TransactionalID(s.TransactionalID))
	}
	if s.MaxRecordBytes > 0 {
		options = append(options, kgo.ProducerBatchMaxBytes(s.MaxRecordBytes))
	}
	if s.Isolation == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	return options
}

func groupOptions(s protocol.Settings, topics []string) []kgo.Opt {
	options := []kgo.Opt{kgo.ConsumerGroup(s.Group), kgo.ConsumeTopics(topics...)}
	if s.AutoCommit {
		options = append(options, kgo.AutoCommitInterval(200*time.Millisecond))
	} else {
		options = append(options, kgo.DisableAutoCommit())
	}
	if balancer, ok := map[string]kgo.GroupBalancer{
		"range": kgo.RangeBalancer(), "roundrobin": kgo.RoundRobinBalancer(),
		"sticky": kgo.StickyBalancer(), "cooperative-sticky": kgo.CooperativeStickyBalancer(),
	}[s.Assignor]; ok {
		options = append(options, kgo.Balancers(balancer))
	}
	if s.InstanceID != "" {
		options = append(options, kgo.InstanceID(s.InstanceID))
	}
	if s.GroupProtocol == "consumer" {
		return append(options, kgo.ServerSideBalancer())
	}
	return append(options,
		kgo.SessionTimeout(time.Duration(s.SessionTimeoutMs)*time.Millisecond),
		kgo.HeartbeatInterval(time.Duration(s.HeartbeatMs)*time.Millisecond))
}

// partitioner leaves a record to franz-go's default partitioner, unless it names its partition.
type partitioner struct{ usual kgo.Partitioner }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.usual.ForTopic(topic).(kgo.TopicBackupPartitioner)}
}

type topicPartitioner struct{ kgo.TopicBackupPartitioner }

func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != protocol.Unset || p.TopicBackupPartitioner.RequiresConsistency(r)
}

func (p topicPartitioner) PartitionByBackup(r *kgo.Record, n int, backup kgo.TopicBackupIter) int {
	if r.Partition != protocol.Unset {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, n, backup)
}
