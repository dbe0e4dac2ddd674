package telemetry_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
)

// tally is a client's own count of what it did.
type tally struct {
	requests    [kmsg.MaxKey + 1]atomic.Int64
	connections atomic.Int64
}

func (c *tally) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) {
	c.connections.Add(1)
}

func (c *tally) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	c.requests[key].Add(1)
}

func (c *tally) shownBy(p page) bool {
	for key := range c.requests {
		api, sent := "api="+kmsg.NameForKey(int16(key)), int(c.requests[key].Load())
		if p.sum("klamm_requests_total", api) != sent || p.sum("klamm_request_duration_seconds", api) != sent {
			return false
		}
	}
	return p.sum("klamm_connections_accepted_total") == int(c.connections.Load())
}

type rig struct {
	*klamm.Cluster
	t      *testing.T
	dir    string
	client *kgo.Client
	admin  *kadm.Client
	sent   tally
}

func startBroker(t *testing.T, settings map[string]string) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	var err error
	if r.Cluster, err = klamm.Start(t.Context(), klamm.Config{DataDir: r.dir, Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", Settings: settings}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.check(r.Close()) })
	r.client, err = kgo.NewClient(kgo.SeedBrokers(r.Addrs()...), kgo.WithHooks(&r.sent),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	r.check(err)
	t.Cleanup(r.client.Close)
	r.admin = kadm.NewClient(r.client)
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) createTopic(name string, partitions int32, settings map[string]*string) {
	_, err := r.admin.CreateTopic(r.t.Context(), partitions, 1, settings, name)
	r.check(err)
}

func (r *rig) produce(topic string, partition int32, count int) {
	var records []*kgo.Record
	for i := range count {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte("k"), Value: fmt.Append(nil, i)})
	}
	r.check(r.client.ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *rig) commit(group, topic string, offset int64) {
	r.check(r.admin.CommitAllOffsets(r.t.Context(), group, kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}))
}

// fetch reads partition 0 in one request.
func (r *rig) fetch(topic string, offset int64) []byte {
	topics, err := r.admin.ListTopics(r.t.Context(), topic)
	r.check(err)
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	resp, err := req.RequestWith(r.t.Context(), r.client.Broker(1))
	r.check(err)
	return resp.Topics[0].Partitions[0].RecordBatches
}

func TestCountsEqualWhatAClientSent(t *testing.T) {
	r := startBroker(t, nil)
	r.createTopic("orders", 2, nil)
	for range 10 {
		r.produce("orders", 0, 30)
	}
	r.produce("orders", 1, 7)
	r.commit("billing", "orders", 120)
	stored := len(r.fetch("orders", 0))
	r.fetch("orders", 0)
	r.fetch("orders", 301)
	_, err := r.admin.CreateTopics(t.Context(), 1, 1, nil, "orders", "no good", "no/good")
	r.check(err)
	_, err = r.admin.DeleteRecords(t.Context(), kadm.Offsets{"orders": {1: {Topic: "orders", Partition: 1, At: 3}}})
	r.check(err)
	other, err := os.Stat(filepath.Join(r.dir, "orders-1", "00000000000000000000.log"))
	r.check(err)

	p := scrapeWhen(t, r.HTTPAddr(), "the client's own count of requests and connections", r.sent.shownBy)
	p.lint(t)
	p.expect(t, 3, "klamm_requests_total", "broker=1", "api=Fetch")
	p.expect(t, 1, "klamm_request_errors_total", "api=Fetch", "error=OFFSET_OUT_OF_RANGE")
	p.expect(t, 1, "klamm_request_errors_total", "api=CreateTopics", "error=TOPIC_ALREADY_EXISTS")
	p.expect(t, 2, "klamm_request_errors_total", "api=CreateTopics", "error=INVALID_TOPIC_EXCEPTION")
	p.expect(t, 307, "klamm_topic_produced_records_total", "topic=orders")
	p.expect(t, stored+int(other.Size()), "klamm_topic_produced_bytes_total", "topic=orders")
	p.expect(t, 2*stored, "klamm_topic_fetched_bytes_total", "topic=orders")
	p.expect(t, stored, "klamm_log_size_bytes", "topic=orders", "partition=0")
	p.expect(t, 300, "klamm_log_high_watermark", "topic=orders", "partition=0")
	p.expect(t, 3, "klamm_log_start_offset", "topic=orders", "partition=1")
	p.expect(t, 7, "klamm_log_end_offset", "topic=orders", "partition=1")
	p.expect(t, 120, "klamm_group_committed_offset", "group=billing", "topic=orders", "partition=0")
	p.expect(t, 180, "klamm_group_lag", "group=billing", "topic=orders", "partition=0")
	p.expect(t, 52, "klamm_replicas_leading")

	_, err = r.admin.DeleteTopic(t.Context(), "orders")
	r.check(err)
	p = scrape(t, r.HTTPAddr())
	for name := range p {
		if left := p.series(name, "topic=orders"); len(left) > 0 {
			t.Errorf("%s outlived its topic: %v", name, left)
		}
	}
}

func TestConnectionsAreCountedUntilTheyClose(t *testing.T) {
	r := startBroker(t, nil)
	var conns [3]net.Conn
	for i := range conns {
		var err error
		conns[i], err = net.Dial("tcp", r.Addrs()[0])
		r.check(err)
		defer conns[i].Close()
	}
	open := func(n int) page {
		return scrapeWhen(t, r.HTTPAddr(), fmt.Sprint(n, " connections"), func(p page) bool { return p.sum("klamm_connections", "listener=PLAINTEXT") == n })
	}
	open(3)
	r.check(conns[0].Close())
	_, err := io.WriteString(conns[1], "this is not Kafka's protocol")
	r.check(err)
	p := open(1)
	p.expect(t, 3, "klamm_connections_accepted_total")
	p.expect(t, 1, "klamm_connections_dropped_total")
}

func TestTenThousandPartitionsLoseNoSeries(t *testing.T) {
	r := startBroker(t, nil)
	r.createTopic("wide", 10_000, nil)
	p := scrape(t, r.HTTPAddr())
	for _, name := range []string{"klamm_log_size_bytes", "klamm_log_start_offset", "klamm_log_end_offset", "klamm_log_high_watermark"} {
		if got := len(p.series(name, "topic=wide")); got != 10_000 || len(p.series(name, "partition=9999")) != 1 {
			t.Errorf("%s has %d series", name, got)
		}
	}
}

func TestAnyGroupIDGetsItsOwnSeries(t *testing.T) {
	r := startBroker(t, nil)
	r.createTopic("t", 1, nil)
	plain := []string{"a\"b\\c\nd", "} 1\n# TYPE", "grüße", "\x00", "\ufffd", " "}
	changed := []string{"\xff", "\xfe", `"\xff"`, strings.Repeat("ü", 9000) + "a", strings.Repeat("ü", 9000) + "b", strings.Repeat("\xff", 300)}
	for i, group := range append(plain, changed...) {
		r.commit(group, "t", 1<<i)
	}
	p := scrape(t, r.HTTPAddr())
	for i, group := range plain {
		p.expect(t, 1<<i, "klamm_group_committed_offset", "group="+group)
	}
	p.expect(t, 1<<len(plain), "klamm_group_committed_offset", `group="\xff"`)
	if all := p.series("klamm_group_committed_offset"); len(all) != len(plain)+len(changed) {
		t.Errorf("%d groups have %d series", len(plain)+len(changed), len(all))
	}
}

func TestCleanerIsCounted(t *testing.T) {
	r := startBroker(t, map[string]string{"log.retention.check.interval.ms": "5", "log.cleaner.backoff.ms": "5"})
	r.createTopic("brief", 1, map[string]*string{"retention.ms": new("1")})
	r.createTopic("table", 1, map[string]*string{"cleanup.policy": new("compact"), "max.compaction.lag.ms": new("1")})
	r.produce("brief", 0, 100)
	r.produce("table", 0, 100)
	scrapeWhen(t, r.HTTPAddr(), "a deleted segment and a compaction that saved space", func(p page) bool {
		written := p.sum("klamm_cleaner_written_bytes_total")
		return p.sum("klamm_cleaner_deleted_segments_total") > 0 && p.sum("klamm_cleaner_compactions_total") > 0 &&
			written > 0 && p.sum("klamm_cleaner_read_bytes_total") > written
	}).expect(t, 0, "klamm_cleaner_errors_total")
}

func TestPortIsOpenOnlyWhileTheClusterRuns(t *testing.T) {
	r := startBroker(t, nil)
	if status, _ := get(t, r.HTTPAddr(), "/readyz"); status != http.StatusOK {
		t.Errorf("/readyz gave %d", status)
	}
	r.check(r.Close())

	// Each start finds the port free again, and the first fails only after it has taken it.
	c := klamm.Config{DataDir: r.dir, Listen: "127.0.0.1:0", HTTP: r.HTTPAddr(), Settings: map[string]string{"node.id": "2"}}
	if _, err := klamm.Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), "broker 1") {
		t.Fatalf("starting on another broker's folder gave %v", err)
	}
	c.Settings = nil
	for _, c.HTTP = range []string{r.HTTPAddr(), ""} {
		cluster, err := klamm.Start(t.Context(), c)
		r.check(err)
		if r.check(cluster.Close()); cluster.HTTPAddr() != c.HTTP {
			t.Errorf("asked for %q, and got %q", c.HTTP, cluster.HTTPAddr())
		}
	}
}
