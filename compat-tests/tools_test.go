//go:build compat && slow

package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// tool is one of Kafka's command-line tools, pointed at a broker.
type tool struct {
	t      *testing.T
	broker *harness.Broker
	class  string
}

func toolOnNewBroker(t *testing.T, class string) tool {
	t.Helper()
	t.Parallel()
	return tool{t, harness.Serve(t, nil), class}
}

func (k tool) other(class string) tool { return tool{k.t, k.broker, class} }

func (k tool) command(args string) harness.Command {
	return harness.Tool(k.class, append(strings.Fields(args), "--bootstrap-server", k.broker.Addr)...)
}

// run fails on a warning too, since several tools exit with 0 after an error.
func (k tool) run(args string) printed {
	k.t.Helper()
	output := harness.Run(k.t, k.command(args))
	if regexp.MustCompile(`WARN|ERROR|Exception`).MatchString(output.Stderr) {
		k.t.Errorf("%s %s complains:\n%s", k.class, args, output.Stderr)
	}
	return tidy(k.t, output.Stdout)
}

func (k tool) fail(args string) printed {
	k.t.Helper()
	output, err := k.command(args).Run(harness.Context(k.t))
	if err == nil {
		k.t.Errorf("%s %s succeeded", k.class, args)
	}
	return tidy(k.t, output.Stdout+output.Stderr)
}

// fill makes a topic with that many records in each partition.
func (k tool) fill(topic string, counts ...int) {
	k.t.Helper()
	createTopic(k.t, k.broker.Addr, topic, int32(len(counts)), nil)
	producer := newFranz(k.t, k.broker.Addr, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer producer.Close()
	var records []*kgo.Record
	for partition, count := range counts {
		for i := range count {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition), Value: fmt.Append(nil, i), Timestamp: filledAt(i)})
		}
	}
	must(k.t, producer.ProduceSync(harness.Context(k.t), records...).FirstErr())
}

// filledAt is the time of the record that fill puts at an offset.
func filledAt(offset int) time.Time { return fillStart.Add(time.Duration(offset) * time.Second) }

var fillStart = time.Now().Add(-time.Hour).Truncate(time.Second).UTC()

// printed is a tool's lines, without the empty ones and with one space between words.
type printed struct {
	t     *testing.T
	lines []string
}

func tidy(t *testing.T, output string) printed {
	p := printed{t: t}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 {
			p.lines = append(p.lines, strings.Join(words, " "))
		}
	}
	return p
}

func (p printed) String() string { return strings.Join(p.lines, "\n") }

// matching tests a whole line against a pattern, in which … stands for any text.
func matching(pattern string) func(string) bool {
	return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), "…", ".*") + "$").MatchString
}

// has expects a line for each pattern, in any order.
func (p printed) has(patterns ...string) {
	p.t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(p.lines, matching(pattern)) {
			p.t.Errorf("no line is %q in:\n%s", pattern, p)
		}
	}
}

// is also expects no other line.
func (p printed) is(patterns ...string) {
	p.t.Helper()
	if p.has(patterns...); len(p.lines) != len(patterns) {
		p.t.Errorf("want %d lines, got:\n%s", len(patterns), p)
	}
}

func TestToolCreatesGrowsDescribesAndDeletesTopics(t *testing.T) {
	topics := toolOnNewBroker(t, "TopicCommand")
	topics.run("--create --topic orders --partitions 2 --replication-factor 1 --config retention.ms=60000").is("Created topic orders.")
	topics.fail("--create --topic orders").has("Error while executing topic command : Topic 'orders' already exists.")
	topics.run("--create --topic plain").is("Created topic plain.")
	topics.run("--alter --topic orders --partitions 3").is()
	topics.fail("--alter --topic orders --partitions 2").has("…InvalidPartitionsException…")
	topics.run("--describe --topic orders").is(
		"Topic: orders TopicId: … PartitionCount: 3 ReplicationFactor: 1 Configs: …retention.ms=60000…",
		"Topic: orders Partition: 0 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:",
		"Topic: orders Partition: 1 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:",
		"Topic: orders Partition: 2 Leader: 1 Replicas: 1 Isr: 1 Elr: LastKnownElr:")
	topics.run("--delete --topic orders").is()
	topics.run("--list").is("plain")
}

func TestToolChangesTopicAndBrokerSettings(t *testing.T) {
	configs := toolOnNewBroker(t, "ConfigCommand")
	configs.fill("orders", 0)
	configs.run("--alter --topic orders --add-config retention.ms=60000,cleanup.policy=[compact,delete],flush.ms=5").is(
		"Completed updating config for topic orders.")
	configs.run("--alter --topic orders --delete-config flush.ms").is("Completed updating config for topic orders.")
	configs.fail("--alter --topic orders --add-config retention.ms=soon").has("…InvalidConfigurationException…retention.ms…")
	configs.run("--describe --topic orders").is(
		"Dynamic configs for topic orders are:",
		"cleanup.policy=compact,delete sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}",
		"retention.ms=60000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:retention.ms=60000}")

	configs.run("--alter --broker-defaults --add-config message.max.bytes=30000").is("Completed updating default config for brokers in the cluster.")
	configs.run("--alter --broker 1 --add-config message.max.bytes=20000").is("Completed updating config for broker 1.")
	const inherited = "=20000 sensitive=false synonyms={DYNAMIC_BROKER_CONFIG:message.max.bytes=20000, " +
		"DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=30000, DEFAULT_CONFIG:message.max.bytes=1048588}"
	configs.run("--describe --broker 1").is("Dynamic configs for broker 1 are:", "message.max.bytes"+inherited)
	configs.run("--describe --topic orders --all").has("All configs for topic orders are:", "max.message.bytes"+inherited,
		"segment.bytes=1073741824 sensitive=false synonyms={DEFAULT_CONFIG:log.segment.bytes=1073741824}")
}

func TestToolDescribesResetsAndDeletesGroups(t *testing.T) {
	groups := toolOnNewBroker(t, "consumer.group.ConsumerGroupCommand")
	addr := groups.broker.Addr
	groups.fill("orders", 10, 5)
	reader := franz{}.join(t, addr, "orders", settings{"group.id": "billing", "client.id": "reader"})
	awaitCommitted(t, addr, "billing", "orders")
	const header = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID"
	groups.run("--list --state").is("GROUP STATE", "billing Stable")
	groups.run("--describe --group billing").is(header,
		"billing orders 0 10 10 0 reader-… /127.0.0.1 reader", "billing orders 1 5 5 0 reader-… /127.0.0.1 reader")
	groups.run("--describe --group billing --members").is("GROUP CONSUMER-ID HOST CLIENT-ID #PARTITIONS", "billing reader-… /127.0.0.1 reader 2")
	groups.run("--delete --group billing").has("…GroupNotEmptyException…")
	reader.stop(t)

	const reset, resetHeader = "--reset-offsets --group billing --execute ", "GROUP TOPIC PARTITION NEW-OFFSET"
	groups.run(reset+"--topic orders --to-earliest").is(resetHeader, "billing orders 0 0", "billing orders 1 0")
	groups.run(reset+"--topic orders:0 --to-datetime "+filledAt(7).Format("2006-01-02T15:04:05.000Z")).is(resetHeader, "billing orders 0 7")
	groups.run("--describe --group billing").has(header, "billing orders 0 7 10 3 - - -", "billing orders 1 0 5 5 - - -")

	groups.run("--delete-offsets --group billing --topic orders:1").has("orders 1 Successful")
	if left := committedOffsets(t, addr, "billing"); !maps.Equal(left, offsets{0: 7}) {
		t.Errorf("the group still has %v", left)
	}
	groups.run("--delete --group billing").is("Deletion of requested consumer groups ('billing') was successful.")
	groups.run("--list").is()
}

func TestToolsDeleteRecordsAndGetOffsets(t *testing.T) {
	get := toolOnNewBroker(t, "GetOffsetShell")
	get.fill("orders", 10, 5)
	get.run("--topic orders").is("orders:0:10", "orders:1:5")
	get.run("--topic orders --time max-timestamp").is("orders:0:9", "orders:1:4")
	get.run(fmt.Sprint("--topic orders --time ", filledAt(7).UnixMilli())).is("orders:0:7")

	plan := filepath.Join(t.TempDir(), "plan.json")
	must(t, os.WriteFile(plan, []byte(`{"version": 1, "partitions": [
		{"topic": "orders", "partition": 0, "offset": 4}, {"topic": "orders", "partition": 1, "offset": -1}]}`), 0o644))
	get.other("DeleteRecordsCommand").run("--offset-json-file "+plan).has(
		"partition: orders-0 low_watermark: 4", "partition: orders-1 low_watermark: 5")
	get.run("--topic orders --time earliest").is("orders:0:4", "orders:1:5")
}

func TestToolReportsTheSizesInTheDataFolder(t *testing.T) {
	logDirs := toolOnNewBroker(t, "LogDirsCommand")
	logDirs.fill("orders", 10, 0)
	logDirs.fill("other", 1)
	segment, err := os.Stat(files(t, logDirs.broker, "orders-0/*.log")[0])
	must(t, err)

	lines := logDirs.run("--describe --topic-list orders").lines
	var report struct {
		Brokers []struct {
			Broker  int
			LogDirs []struct {
				LogDir     string
				Error      *string
				Partitions []struct {
					Partition string
					Size      int64
				}
			}
		}
	}
	must(t, json.Unmarshal([]byte(lines[len(lines)-1]), &report))
	got := printed{t: t}
	for _, b := range report.Brokers {
		for _, dir := range b.LogDirs {
			for _, p := range dir.Partitions {
				got.lines = append(got.lines, fmt.Sprintf("%d %s %v %s %d", b.Broker, dir.LogDir, dir.Error, p.Partition, p.Size))
			}
		}
	}
	folder := "1 " + logDirs.broker.DataDir + " <nil> "
	got.is(fmt.Sprint(folder, "orders-0 ", segment.Size()), folder+"orders-1 0")
}

func TestToolsShowTheClusterAndItsAPIVersions(t *testing.T) {
	cluster := toolOnNewBroker(t, "ClusterTool")
	client := newFranz(t, cluster.broker.Addr)
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(harness.Context(t), client)
	must(t, err)
	cluster.run("cluster-id").is("Cluster ID: " + *metadata.ClusterID)
	self := metadata.Brokers[0]
	cluster.run("list-endpoints").is("ID HOST PORT RACK STATE ENDPOINT_TYPE", fmt.Sprintf("1 %s %d null unfenced broker", self.Host, self.Port))

	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(harness.Context(t), client)
	must(t, err)
	listing := cluster.other("BrokerApiVersionsCommand").run("")
	listing.has(fmt.Sprintf("%s:%d (id: 1 rack: null isFenced: false) -> (", self.Host, self.Port))
	for _, api := range versions.ApiKeys {
		span := fmt.Sprint(api.MinVersion, " to ", api.MaxVersion)
		if api.MinVersion == api.MaxVersion {
			span = fmt.Sprint(api.MaxVersion)
		}
		listing.has(fmt.Sprintf("…(%d): %s [usable: %d]…", api.ApiKey, span, api.MaxVersion))
	}
}

func TestToolsProduceAndConsumeOnTheConsole(t *testing.T) {
	consumer := toolOnNewBroker(t, "consumer.ConsoleConsumer")
	produce := consumer.other("ConsoleProducer").command("--topic chat --reader-property parse.key=true --reader-property key.separator=:")
	produce.Stdin = strings.NewReader("ann:hello\nbob:hi there\nann:bye\n")
	harness.Run(t, produce) // the topic is made on the way

	const shown = " --formatter-property print.key=true --formatter-property print.offset=true"
	consumer.run("--topic chat --group readers --from-beginning --max-messages 2"+shown).is("Offset:0 ann hello", "Offset:1 bob hi there")
	consumer.run("--topic chat --group readers --max-messages 1" + shown).is("Offset:2 ann bye")
	consumer.run("--topic chat --partition 0 --offset 1 --max-messages 2").is("hi there", "bye")
}

func TestToolsMeasureProducingAndConsuming(t *testing.T) {
	producer := toolOnNewBroker(t, "ProducerPerformance")
	producer.fill("load", 0, 0, 0)
	producer.run("--topic load --num-records 20480 --record-size 1024 --throughput -1").has("20480 records sent, … records/sec … ms 99.9th.")
	if ends := endOffsets(t, producer.broker.Addr, "load"); ends[0]+ends[1]+ends[2] != 20480 {
		t.Errorf("the partitions end at %v", ends)
	}
	// The third and fifth columns are the megabytes and the records that it read.
	producer.other("ConsumerPerformance").run("--topic load --num-records 20480 --timeout 100000").is(
		"start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, …", "…, 20.0000, …, 20480, …")
}
