//go:build compat && slow

package stored

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/metadata"
)

// TestWriteSamples makes the samples of this build's format, and fails if they exist.
func TestWriteSamples(t *testing.T) {
	for kind, brokers := range kinds {
		t.Run(kind, func(t *testing.T) {
			sample := samplePath(metadata.Format, kind)
			if _, err := os.Stat(sample + ".zip"); err == nil {
				t.Fatalf("%s.zip exists, and a sample never changes", sample)
			}
			s := newSite(t, brokers, map[string]string{
				"default.replication.factor": fmt.Sprint(brokers), "offsets.topic.num.partitions": "3", "transaction.state.log.num.partitions": "2",
				"log.cleaner.backoff.ms": "100", "group.initial.rebalance.delay.ms": "0",
			})
			s.start()
			s.writeTopics()
			s.writeAccess()
			s.writeRecords()
			s.writeTransactions("early")
			s.stop() // so that the logs have a second epoch, and a part that is checkpointed
			s.start()
			s.writeTransactions("late")
			s.leaveATransactionOpen()
			s.writeCodecs()
			s.writeGroups()
			s.await(`record codecs-0.* codec=4`, `record compacted-0.* key="gone" value=null`, `partition segments-0 start=13 `,
				`record payments-0.* committed=false key="late-aborted"`, `transaction open Ongoing`, `transaction late-aborted CompleteAbort`,
				`offset of copiers codecs-0@005`, `group classic type=classic .* Stable`, `group modern type=consumer .* Stable`)

			lines := s.inventory()
			if brokers == 1 {
				s.Kill() // a stopped cluster shows the files of a clean stop, and this those of a crash
			}
			s.stop()
			s.pack(sample + ".zip")
			must(t, os.WriteFile(sample+".txt", []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		})
	}
}

func (s *site) writeTopics() {
	ctx, hour := harness.Context(s.t), new("3600000")
	create := func(name string, partitions int32, settings map[string]*string) {
		_, err := s.admin.CreateTopic(ctx, partitions, -1, settings, name)
		must(s.t, err)
	}
	create("segments", 1, map[string]*string{"segment.ms": hour, "index.interval.bytes": new("100")})
	create("compacted", 1, map[string]*string{"segment.ms": hour, "cleanup.policy": new("compact"), "min.cleanable.dirty.ratio": new("0")})
	create("stamped", 1, map[string]*string{"message.timestamp.type": new("LogAppendTime"), "compression.type": new("zstd")})
	create("codecs", 1, nil)
	create("retried", 1, nil)
	create("payments", 2, nil)
	create("wide.topic_1", 250, nil)
	create("deleted", 1, nil)
	s.produce(s.client, &kgo.Record{Topic: "deleted"})
	_, err := s.admin.DeleteTopic(ctx, "deleted")
	grown, growErr := s.admin.CreatePartitions(ctx, 10, "wide.topic_1") // into a second page
	must(s.t, err, growErr, grown.Error())

	alter := func(kind kmsg.ConfigResourceType, of, name, value string) {
		req := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{
			{ResourceType: kind, ResourceName: of, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}}},
		}}
		resp, err := req.RequestWith(ctx, s.client)
		must(s.t, err)
		must(s.t, kerr.ErrorForCode(resp.Resources[0].ErrorCode))
	}
	alter(kmsg.ConfigResourceTypeTopic, "codecs", "max.message.bytes", "500000")
	alter(kmsg.ConfigResourceTypeBroker, "", "log.retention.ms", "-1")
	alter(kmsg.ConfigResourceTypeBroker, "1", "log.index.interval.bytes", "2048")
	alter(kmsg.ConfigResourceTypeGroupConfig, "modern", "consumer.heartbeat.interval.ms", "6000")
}

func (s *site) writeAccess() {
	ctx := harness.Context(s.t)
	users, err := s.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{
		{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password},
		{User: "bob/ü", Mechanism: kadm.ScramSha512, Iterations: 8192, Password: password},
	})
	second, secondErr := s.admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: password}})
	must(s.t, err, users.Error(), secondErr, second.Error())
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:alice").Topics("co").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpWrite, kadm.OpRead),
		kadm.NewACLs().Deny("User:alice").Topics("compacted").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpWrite),
		kadm.NewACLs().Allow("User:*").AllowHosts("192.0.2.1").Groups("*").TransactionalIDs("open").Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe),
	} {
		created, err := s.admin.CreateACLs(ctx, acls)
		must(s.t, err)
		for _, c := range created {
			must(s.t, c.Err)
		}
	}
	quotas, err := s.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{
		{Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e6}, {Key: "request_percentage", Value: 150.5}}},
		{Entity: kadm.ClientQuotaEntity{{Type: "user"}, {Type: "client-id", Name: new("a&b=c")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 2e6}}},
		{Entity: kadm.ClientQuotaEntity{{Type: "ip", Name: new("192.0.2.1")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "connection_creation_rate", Value: 10}}},
	})
	must(s.t, err)
	for _, q := range quotas {
		must(s.t, q.Err)
	}
}

func (s *site) produce(client *kgo.Client, records ...*kgo.Record) {
	must(s.t, client.ProduceSync(harness.Context(s.t), records...).FirstErr())
}

// writeRecords gives the records times ten minutes apart, so that segments roll.
func (s *site) writeRecords() {
	producer := s.Client(s.t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	at := func(step int) time.Time { return time.Date(2020, 1, 1, 0, 10*step, 0, 0, time.UTC) }
	for i := range 36 {
		s.produce(producer, &kgo.Record{Topic: "segments", Timestamp: at(i), Value: fmt.Append(nil, "value ", i)})
	}
	cut := kadm.Offsets{}
	cut.AddOffset("segments", 0, 13, -1) // inside the second segment
	deleted, err := s.admin.DeleteRecords(harness.Context(s.t), cut)
	must(s.t, err, deleted.Error())

	for i := range 20 {
		s.produce(producer, &kgo.Record{Topic: "compacted", Timestamp: at(i), Key: fmt.Append(nil, "key ", i%3), Value: fmt.Append(nil, i)})
	}
	s.produce(producer, &kgo.Record{Topic: "compacted", Timestamp: at(20), Key: []byte("gone")})
	s.produce(producer, &kgo.Record{Topic: "compacted", Timestamp: at(40), Key: []byte("key 0"), Value: []byte("newest")})
	harness.Eventually(s.t, func() error {
		if lines := strings.Join(s.inventory(), "\n"); strings.Count(lines, "record compacted-0") != 5 {
			return fmt.Errorf("it is not compacted:\n%s", lines)
		}
		return nil
	})

	for i := range 7 {
		s.produce(producer, &kgo.Record{Topic: "retried", Value: fmt.Append(nil, i)})
	}
	s.produce(producer, &kgo.Record{Topic: "wide.topic_1", Partition: 259, Key: []byte{}, Value: []byte{0, 0xff}},
		&kgo.Record{Topic: "stamped", Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("é")}, {Key: "null"}}})
}

// begin opens a transaction with a record in two partitions, and an offset.
func (s *site) begin(id string, offset int64) *kgo.Client {
	ctx, leave := context.WithCancel(s.t.Context())
	producer := s.Client(s.t, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.WithContext(ctx))
	s.t.Cleanup(leave)
	must(s.t, producer.BeginTransaction())
	s.produce(producer, &kgo.Record{Topic: "payments", Key: []byte(id)}, &kgo.Record{Topic: "payments", Partition: 1, Key: []byte(id)})
	producerID, epoch, err := producer.ProducerID(ctx)
	topics, listErr := s.admin.ListTopics(ctx, "codecs")
	must(s.t, err, listErr)
	commit := kmsg.TxnOffsetCommitRequest{TransactionalID: id, Group: "copiers", ProducerID: producerID, ProducerEpoch: epoch, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{
		{Topic: "codecs", TopicID: topics["codecs"].ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1, Metadata: &id}}},
	}}
	resp, err := commit.RequestWith(ctx, producer)
	must(s.t, err)
	must(s.t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	return producer
}

func (s *site) writeTransactions(when string) {
	ctx := harness.Context(s.t)
	must(s.t, s.begin(when+"-committed", 5).EndTransaction(ctx, kgo.TryCommit), s.begin(when+"-aborted", 7).EndTransaction(ctx, kgo.TryAbort))
}

func (s *site) leaveATransactionOpen() {
	s.begin("open", 9)
	s.produce(s.Client(s.t, kgo.RecordPartitioner(kgo.ManualPartitioner())), &kgo.Record{Topic: "payments", Key: []byte("behind")})
}

// writeCodecs has each of three clients write in each codec.
func (s *site) writeCodecs() {
	var javaLoads []map[string]any
	for name, codec := range map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		value := strings.Repeat(name, 30) // or it is not worth compressing
		s.produce(s.Client(s.t, kgo.ProducerBatchCompression(codec)), &kgo.Record{Topic: "codecs", Key: []byte("franz-go"), Value: []byte(value)})
		kcat := harness.Kcat("-b", s.Bootstrap(), "-P", "-t", "codecs", "-k", "kcat", "-X", "compression.codec="+name)
		kcat.Stdin = strings.NewReader(value + "\n")
		harness.Run(s.t, kcat)
		javaLoads = append(javaLoads, map[string]any{
			"topic": "codecs", "settings": map[string]string{"compression.type": name}, "headers": []string{"h", "v"},
			"messages": []map[string]string{{"key": "java", "payload": value}, {"key": "java"}},
		})
	}
	input, err := json.Marshal(javaLoads)
	must(s.t, err)
	java := harness.Java("Client", "produce", s.Bootstrap())
	java.Stdin = strings.NewReader(string(input))
	harness.Run(s.t, java)
}

// writeGroups kills the members, so that they stay in their groups.
func (s *site) writeGroups() {
	harness.Run(s.t, harness.Kcat("-b", s.Bootstrap(), "-X", "auto.offset.reset=earliest", "-e", "-G", "empty", "retried"))
	classic := harness.Background(s.t, harness.Kcat("-b", s.Bootstrap(), "-X", "auto.offset.reset=earliest", "-X", "group.instance.id=first",
		"-X", "session.timeout.ms=1800000", "-X", "max.poll.interval.ms=1800000", "-G", "classic", "codecs", "segments"))
	modern := harness.Background(s.t, harness.Java("Client", "join", s.Bootstrap(), "codecs", "group.id=modern", "group.protocol=consumer", "auto.offset.reset=earliest"))
	s.await(`offset of empty retried-0@007`, `offset of classic codecs-0@020`, `offset of classic segments-0@036`, `offset of modern codecs-0@020`)
	classic.Kill()
	modern.Kill()
}
