//go:build compat && slow

package exactlyonce

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

// cluster is a test's own brokers: one that runs alone, or three on ZooKeeper.
type cluster struct {
	*harness.Cluster
	t     *testing.T
	admin *kadm.Client
}

// contents is the values of a topic's records, by partition.
type contents map[int32][]string

func (c contents) count() (n int) {
	for _, values := range c {
		n += len(values)
	}
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onOneAndThree runs a test on one broker, and again on three.
func onOneAndThree(t *testing.T, settings map[string]string, test func(*testing.T, cluster)) {
	t.Run("one", func(t *testing.T) { test(t, alone(t, harness.Serve(t, settings))) })
	t.Run("three", func(t *testing.T) {
		all := map[string]string{"default.replication.factor": "3", "min.insync.replicas": "2"}
		maps.Copy(all, settings)
		test(t, newCluster(t, harness.ServeCluster(t, harness.ClusterOptions{Settings: all})))
	})
}

func alone(t *testing.T, b *harness.Broker) cluster {
	return newCluster(t, &harness.Cluster{Kind: b.Kind, Brokers: []*harness.Broker{b}})
}

func newCluster(t *testing.T, c *harness.Cluster) cluster {
	return cluster{c, t, kadm.NewClient(c.Client(t, kgo.MetadataMinAge(100*time.Millisecond)))}
}

// newcomer returns a client for one question while a broker is down, since franz-go keeps sending admin requests
// to a coordinator that it cannot reach. The caller closes it.
func (c cluster) newcomer() *kgo.Client { return c.Client(c.t, kgo.RequestRetries(0)) }

func (c cluster) create(partitions int32, topics ...string) {
	c.t.Helper()
	created, err := c.admin.CreateTopics(harness.Context(c.t), partitions, -1, nil, topics...)
	must(c.t, errors.Join(err, created.Error()))
	must(c.t, c.Await(harness.Context(c.t), topics, harness.EveryPartition(harness.InSync)))
}

// crash kills a broker, and brings it back. Where there are others, meanwhile runs while they carry on without it.
func (c cluster) crash(victim *harness.Broker, meanwhile func()) {
	c.t.Helper()
	victim.Kill()
	if len(c.Brokers) > 1 {
		meanwhile()
	}
	must(c.t, victim.Restart())
	must(c.t, c.Await(harness.Context(c.t), nil, harness.EveryPartition(harness.InSync)))
}

// coordinator returns the broker that find names for a group or a transactional id.
func (c cluster) coordinator(find func(context.Context, ...string) kadm.FindCoordinatorResponses, key string) *harness.Broker {
	c.t.Helper()
	var found kadm.FindCoordinatorResponse
	harness.Eventually(c.t, func() error {
		found = find(harness.Context(c.t), key)[key]
		return found.Err
	})
	return c.Broker(found.NodeID)
}

func (c cluster) write(topic string, records contents) {
	c.t.Helper()
	var all []*kgo.Record
	for partition, values := range records {
		for _, value := range values {
			all = append(all, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
		}
	}
	producer := c.Client(c.t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(c.t, producer.ProduceSync(harness.Context(c.t), all...).FirstErr())
}

// feed writes value(0), value(1) and so on to the partitions in turn, until stop returns what was written.
func (c cluster) feed(topic string, partitions int32, value func(int) string) (stop func() contents) {
	producer := c.Client(c.t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))
	feeding, cancel := context.WithCancel(c.t.Context())
	written, done := contents{}, make(chan error, 1)
	go func() {
		var err error
		for n, ticks := 0, time.Tick(50*time.Millisecond); err == nil && feeding.Err() == nil; <-ticks {
			var round []*kgo.Record
			for partition := range partitions {
				written[partition] = append(written[partition], value(n))
				round = append(round, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value(n))})
				n++
			}
			err = producer.ProduceSync(c.t.Context(), round...).FirstErr()
		}
		done <- err
	}()
	return func() contents {
		c.t.Helper()
		cancel()
		select {
		case err := <-done:
			must(c.t, err)
		case <-harness.Context(c.t).Done():
			c.t.Fatalf("a write to %s does not end", topic)
		}
		return written
	}
}

func (c cluster) offsets(list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) (map[int32]int64, error) {
	listed, err := list(harness.Context(c.t), topic)
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	return offsets, errors.Join(err, listed.Error())
}

// awaitStable waits until a topic has no open transaction, and returns its end offsets.
func (c cluster) awaitStable(topic string) (ends map[int32]int64) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		stable, err := c.offsets(c.admin.ListCommittedOffsets, topic)
		if err != nil {
			return err
		}
		if ends, err = c.offsets(c.admin.ListEndOffsets, topic); err == nil && !maps.Equal(stable, ends) {
			return fmt.Errorf("%s is stable up to %v, and ends at %v", topic, stable, ends)
		}
		return err
	})
	return ends
}

// awaitCommitted waits until a group has committed just these offsets of a topic.
func (c cluster) awaitCommitted(group, topic string, want map[int32]int64) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		fetched, err := c.admin.FetchOffsets(harness.Context(c.t), group)
		got := map[int32]int64{}
		for partition, o := range fetched[topic] {
			got[partition] = o.At
		}
		if err == nil && !maps.Equal(got, want) {
			return fmt.Errorf("%s has committed %v of %s, want %v", group, got, topic, want)
		}
		return err
	})
}

// records returns a whole topic, once it has no open transaction.
func (c cluster) records(topic string, level kgo.IsolationLevel) (records []*kgo.Record) {
	c.t.Helper()
	unread := c.awaitStable(topic)
	maps.DeleteFunc(unread, func(_ int32, end int64) bool { return end == 0 })
	consumer := c.Client(c.t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords())
	defer consumer.Close()
	for ctx := harness.Context(c.t); len(unread) > 0; {
		fetches := consumer.PollFetches(ctx)
		must(c.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		}
	}
	return records
}

func (c cluster) read(topic string, level kgo.IsolationLevel) contents {
	c.t.Helper()
	read := contents{}
	for _, r := range c.records(topic, level) {
		read[r.Partition] = append(read[r.Partition], string(r.Value))
	}
	return read
}

// checkSame names the first difference in each list.
func checkSame[K comparable](t *testing.T, got, want map[K][]string) {
	t.Helper()
	for key, values := range got {
		if _, wanted := want[key]; !wanted {
			t.Errorf("%v has %d values, want none", key, len(values))
		}
	}
	for key, w := range want {
		if g := got[key]; !slices.Equal(g, w) {
			i := 0
			for i < min(len(g), len(w)) && g[i] == w[i] {
				i++
			}
			t.Errorf("%v has %d values, want %d; from position %d it has %q, want %q",
				key, len(g), len(w), i, g[i:min(i+5, len(g))], w[i:min(i+5, len(w))])
		}
	}
}

// numbered returns "PREFIX FROM" and so on, up to but without to.
func numbered(prefix string, from, to int) (values []string) {
	for n := from; n < to; n++ {
		values = append(values, fmt.Sprint(prefix, " ", n))
	}
	return values
}

// await waits for a condition that a process is to bring about, and gives up if the process ends.
func await(t *testing.T, p *harness.Process, check func() error) {
	t.Helper()
	harness.Eventually(t, func() error {
		t.Helper()
		if !p.Running() {
			t.Fatal(p.Failure(errors.New("has ended by itself")))
		}
		return check()
	})
}

// awaitNext waits until a process prints a line once more.
func awaitNext(t *testing.T, p *harness.Process, line string) {
	t.Helper()
	count := func() int { return strings.Count(p.Output().Stdout, line+"\n") }
	before := count()
	await(t, p, func() error {
		if count() == before {
			return fmt.Errorf("%s has not printed %q again", p, line)
		}
		return nil
	})
}

// jvm returns the command that runs a class from the given class path below .tools.
func jvm(classPath []string, class string, args ...string) harness.Command {
	var paths []string
	for _, entry := range classPath {
		paths = append(paths, proctest.InTools(entry))
	}
	flags := []string{"-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", strings.Join(paths, string(os.PathListSeparator)), class}
	return harness.Command{Name: "java", Args: slices.Concat(proctest.QuickJVM, flags, args)}
}

// python returns the command that runs a script, whose path starts at the project's root.
func python(script string, args ...string) harness.Command {
	return harness.Command{Name: proctest.InTools("python/bin/python"), Args: append([]string{filepath.Join(harness.Root(), script)}, args...)}
}

// library is the commands of one client library's programs, before their arguments.
type library struct {
	name      string
	job, join harness.Command
}

func libraries(t *testing.T) []library {
	franz := filepath.Join(t.TempDir(), "franz")
	build := harness.Command{Name: "go", Args: []string{"build", "-tags", "compat", "-o", franz, "./compat-tests/clients/go"}, Dir: harness.Root()}
	_, err := build.Run(t.Context())
	must(t, err)
	return []library{
		{"java", harness.Java("Job"), harness.Java("Client", "join")},
		{"franz-go", harness.Command{Name: franz, Args: []string{"job"}}, harness.Command{Name: franz, Args: []string{"join"}}},
		{"librdkafka", python("compat-tests/clients/python/job.py"), python("compat-tests/clients/python/join.py")},
	}
}

func with(c harness.Command, args ...string) harness.Command {
	c.Args = slices.Concat(c.Args, args)
	return c
}
