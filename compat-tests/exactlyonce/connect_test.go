//go:build compat && slow

package exactlyonce

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

const workerProperties = `
bootstrap.servers=%[1]s
listeners=http://%[2]s
group.id=connect
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
config.storage.topic=connect-configs
config.storage.replication.factor=-1
offset.storage.topic=connect-offsets
offset.storage.replication.factor=-1
status.storage.topic=connect-status
status.storage.replication.factor=-1
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
scheduled.rebalance.max.delay.ms=0
plugin.discovery=service_load
`

func TestConnectCopiesAFileAndResumesAfterARestart(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		c.create(1, "lines")
		addrs, err := proctest.FreeAddrs(1)
		must(t, err)
		folder := t.TempDir()
		source, sink, properties := filepath.Join(folder, "in"), filepath.Join(folder, "out"), filepath.Join(folder, "worker.properties")
		appendTo(t, properties, fmt.Sprintf(workerProperties, c.Bootstrap(), addrs[0]))
		command := jvm([]string{"connect/*"}, "org.apache.kafka.connect.cli.ConnectDistributed", properties)
		lines := numbered("line", 0, 1000)

		appendTo(t, source, lines[:500]...)
		worker := harness.Background(t, command)
		for name, settings := range map[string]string{
			"source": fmt.Sprintf(`{"connector.class": "FileStreamSource", "topic": "lines", "file": %q}`, source),
			"sink":   fmt.Sprintf(`{"connector.class": "FileStreamSink", "topics": "lines", "file": %q}`, sink),
		} {
			await(t, worker, func() error { return put(t, "http://"+addrs[0]+"/connectors/"+name+"/config", settings) })
		}
		await(t, worker, func() error { return holds(sink, lines[:500]) })

		// The sink commits as it stops. The next worker finds the connectors and both positions in the brokers alone.
		must(t, worker.Signal(syscall.SIGTERM))
		select {
		case <-worker.Exited():
		case <-harness.Context(t).Done():
			t.Fatal("the worker does not stop")
		}
		c.crash(c.Broker(1), func() {})
		appendTo(t, source, lines[500:]...)
		worker = harness.Background(t, command)
		await(t, worker, func() error { return holds(sink, lines) })
		checkSame(t, c.read("lines", kgo.ReadCommitted()), contents{0: lines})
	})
}

const mirrorProperties = `
clusters=kafka,klamm
kafka.bootstrap.servers=%s
klamm.bootstrap.servers=%s
kafka->klamm.enabled=true
kafka->klamm.topics=orders
emit.heartbeats.enabled=false
sync.group.offsets.enabled=true
sync.group.offsets.interval.seconds=1
emit.checkpoints.interval.seconds=1
offset.lag.max=0
offset.flush.interval.ms=1000
replication.factor=-1
checkpoints.topic.replication.factor=-1
heartbeats.topic.replication.factor=-1
offset-syncs.topic.replication.factor=-1
config.storage.replication.factor=-1
offset.storage.replication.factor=-1
status.storage.replication.factor=-1
klamm.plugin.discovery=service_load
`

func TestMirrorMakerCopiesATopicAndAGroupsOffsetsFromKafka(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		broker, err := harness.Start(harness.Options{Kind: harness.Kafka, Settings: map[string]string{"offsets.topic.num.partitions": "1"}})
		must(t, err)
		t.Cleanup(func() { must(t, broker.Close()) })
		kafka := alone(t, broker)
		kafka.create(2, "orders")
		kafka.write("orders", contents{0: numbered("left", 0, 100), 1: numbered("right", 0, 200)})
		// With the first records gone, the copies get other offsets, and the group's must be translated.
		var starts, consumed kadm.Offsets
		starts.AddOffset("orders", 0, 30, -1)
		deleted, err := kafka.admin.DeleteRecords(harness.Context(t), starts)
		must(t, errors.Join(err, deleted.Error()))
		consumed.AddOffset("orders", 0, 100, -1)
		consumed.AddOffset("orders", 1, 200, -1)
		harness.Eventually(t, func() error { return kafka.admin.CommitAllOffsets(harness.Context(t), "billing", consumed) })

		properties := filepath.Join(t.TempDir(), "mirror.properties")
		appendTo(t, properties, fmt.Sprintf(mirrorProperties, kafka.Bootstrap(), c.Bootstrap()))
		mirror := harness.Background(t, jvm([]string{"connect/*"}, "org.apache.kafka.connect.mirror.MirrorMaker", properties))
		await(t, mirror, func() error {
			_, err := c.offsets(c.admin.ListEndOffsets, "kafka.orders")
			return err
		})
		c.awaitCommitted("billing", "kafka.orders", map[int32]int64{0: 70, 1: 200})
		checkSame(t, c.read("kafka.orders", kgo.ReadCommitted()), contents{0: numbered("left", 30, 100), 1: numbered("right", 0, 200)})
	})
}

func appendTo(t *testing.T, path string, lines ...string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(t, err)
	_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
	must(t, errors.Join(err, file.Close()))
}

// holds reports a file that is not just these lines.
func holds(path string, lines []string) error {
	text, err := os.ReadFile(path)
	if err == nil && string(text) != strings.Join(lines, "\n")+"\n" {
		return fmt.Errorf("%s has %d lines, which are not the %d of the source", path, strings.Count(string(text), "\n"), len(lines))
	}
	return err
}

func put(t *testing.T, url, body string) error {
	request, err := http.NewRequestWithContext(harness.Context(t), http.MethodPut, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s", response.Status, answer)
	}
	return err
}
