//go:build compat

package stored

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
)

const (
	password  = "sample-password"
	shortWait = 50 * time.Millisecond
)

// kinds gives the number of brokers in each kind of sample.
var kinds = map[string]int{"single": 1, "cluster": 3}

func samplePath(format int, kind string) string {
	return fmt.Sprintf("testdata/format-%d-%s", format, kind)
}

func TestEveryFormatOpensWhole(t *testing.T) {
	for format := 1; format <= metadata.Format; format++ {
		for kind := range kinds {
			sample := samplePath(format, kind)
			t.Run(filepath.Base(sample), func(t *testing.T) {
				t.Parallel()
				listed, err := os.ReadFile(sample + ".txt")
				must(t, err)
				want := strings.Split(strings.TrimSpace(string(listed)), "\n")

				s := unpack(t, sample+".zip")
				s.start()
				s.holds("as it was opened", want)
				s.stop()
				s.start()
				s.holds("as this build has stored it", want)

				s.letsUsersIn()
				s.knowsARetry()
				s.commitsTheOpenTransaction()
				s.givesOutNewProducerIDs()
				s.stop()
				s.hadNothingToMend()
			})
		}
	}
}

func (s *site) holds(when string, want []string) {
	got := s.inventory()
	for _, line := range want {
		if !slices.Contains(got, line) {
			s.t.Errorf("%s, it has lost: %s", when, line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			s.t.Errorf("%s, it has gained: %s", when, line)
		}
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
}

func (s *site) letsUsersIn() {
	write := func(login sasl.Mechanism, topic string) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(s.logins...), kgo.SASL(login), kgo.DisableIdempotentWrite(), kgo.RecordRetries(1))
		must(s.t, err)
		defer client.Close()
		if err := client.Ping(harness.Context(s.t)); err != nil {
			return err
		}
		return client.ProduceSync(harness.Context(s.t), &kgo.Record{Topic: topic, Key: []byte("new")}).FirstErr()
	}
	alice := scram.Auth{User: "alice", Pass: password}
	must(s.t, write(alice.AsSha256Mechanism(), "codecs"), write(alice.AsSha512Mechanism(), "codecs"))
	if err := write(alice.AsSha256Mechanism(), "compacted"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		s.t.Errorf("a write that an ACL denies gives %v", err)
	}
	if err := write(scram.Auth{User: "alice", Pass: "wrong"}.AsSha256Mechanism(), "codecs"); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		s.t.Errorf("a wrong password gives %v", err)
	}
}

// knowsARetry sends again the last five batches of a producer, which wrote one record in each.
func (s *site) knowsARetry() {
	ctx := harness.Context(s.t)
	topics, err := s.admin.ListTopics(ctx, "retried")
	ends, endErr := s.admin.ListEndOffsets(ctx, "retried")
	must(s.t, err, endErr)
	records := s.read(ends, kgo.ReadUncommitted())
	for _, r := range records[len(records)-5:] {
		again := batch.Builder{Producer: &batch.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch, Sequence: int32(r.Offset)}}
		again.Add(time.Now().UnixMilli(), r.Key, r.Value)
		req := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: r.Topic, TopicID: topics[r.Topic].ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: again.Build()}}},
		}}
		resp, err := req.RequestWith(ctx, s.client.Broker(int(topics[r.Topic].Partitions[0].Leader)))
		must(s.t, err)
		if p := resp.Topics[0].Partitions[0]; p.ErrorCode != 0 || p.BaseOffset != r.Offset {
			s.t.Errorf("the retry of offset %d gives offset %d, %v", r.Offset, p.BaseOffset, kerr.ErrorForCode(p.ErrorCode))
		}
	}
}

func (s *site) commitsTheOpenTransaction() {
	ctx := harness.Context(s.t)
	described, err := s.admin.DescribeTransactions(ctx, "open")
	must(s.t, err)
	end := kmsg.EndTxnRequest{TransactionalID: "open", ProducerID: described["open"].ProducerID, ProducerEpoch: described["open"].ProducerEpoch, Commit: true}
	ended, err := end.RequestWith(ctx, s.client)
	must(s.t, err)
	must(s.t, kerr.ErrorForCode(ended.ErrorCode))
	s.await(`record payments-0.* committed=true key="open"`, `record payments-1.* committed=true key="open"`, `offset of copiers codecs-0@009`, `transaction open CompleteCommit`)
}

// await waits until each pattern matches the start of a line of the inventory.
func (s *site) await(patterns ...string) {
	harness.Eventually(s.t, func() error {
		lines := s.inventory()
		for _, pattern := range patterns {
			if !slices.ContainsFunc(lines, regexp.MustCompile("^"+pattern).MatchString) {
				return fmt.Errorf("no line is like %s in\n%s", pattern, strings.Join(lines, "\n"))
			}
		}
		return nil
	})
}

func (s *site) givesOutNewProducerIDs() {
	ctx := harness.Context(s.t)
	id, _, err := s.Client(s.t).ProducerID(ctx)
	known, describeErr := s.admin.DescribeProducers(ctx, nil)
	must(s.t, err, describeErr)
	known.EachProducer(func(p kadm.DescribedProducer) {
		if p.ProducerID >= id {
			s.t.Errorf("producer id %d was given out after %d", id, p.ProducerID)
		}
	})
}

// hadNothingToMend sees to it that no replica was lost, and then healed from another.
func (s *site) hadNothingToMend() {
	for _, b := range s.Brokers {
		for line := range strings.Lines(b.Log()) {
			if strings.Contains(line, "level=ERROR") || strings.Contains(line, "level=WARN") && strings.Contains(line, " log=") {
				s.t.Errorf("broker %d logged %s", b.ID, line)
			}
		}
	}
}
