package klamm_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

func TestBrokersStopCrashAndRestartOnTheirPorts(t *testing.T) {
	dir := t.TempDir()
	cluster := start(t, klamm.Config{DataDir: dir, Listen: "127.0.0.1:0", Brokers: 2})
	addr := cluster.Addrs()[1]
	for _, end := range []struct {
		do    func(int) error
		clean bool
	}{{cluster.Stop, true}, {cluster.Crash, false}} {
		must(t, end.do(2))
		must(t, end.do(2))
		if _, err := os.Stat(filepath.Join(dir, "broker.2", ".kafka_cleanshutdown")); (err == nil) != end.clean || listening(addr) {
			t.Fatalf("after a stop that was clean (%t), its marker gives %v and it listens (%t)", end.clean, err, listening(addr))
		}
		if must(t, cluster.Restart(t.Context(), 2)); !listening(addr) {
			t.Fatal("it is not back on its port")
		}
	}
	if err := cluster.Stop(3); err == nil || !strings.Contains(err.Error(), "no broker 3") {
		t.Errorf("got %v", err)
	}
	must(t, cluster.Close())
	if err := cluster.Restart(t.Context(), 2); err == nil || listening(addr) || len(cluster.Failed()) > 0 {
		t.Errorf("a restart after Close gave %v, with %d failures", err, len(cluster.Failed()))
	}
}

func TestClusterThatCannotBeWhatItWasAskedToBeDoesNotStart(t *testing.T) {
	c := klamm.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Brokers: 101}
	expectRefusal(t, c, "from 1 to 100 brokers")
	c.Brokers, c.Topics = 2, []klamm.Topic{{Name: "a b"}}
	expectRefusal(t, c, "may hold only")
	c.Topics = []klamm.Topic{{Name: "t", Partitions: 4, Replicas: 2}}
	for range 2 { // the second time, the topic exists
		must(t, start(t, c).Close())
	}
}

var faultSeed = flag.Uint64("fault-seed", 1, "picks the random faults")

func TestRecordsAreStoredOnceAndInOrderThroughRandomFaults(t *testing.T) {
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	c := brokertest.StartCluster(t, klamm.Config{Brokers: 4})
	c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas", "2")
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addr(1), c.Addr(2), c.Addr(3), c.Addr(4)), kgo.ConsumeTopics("t"), kgo.DefaultProduceTopic("t"),
		kgo.ProducerLinger(0), kgo.MaxBufferedRecords(50), kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(50*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
	must(t, err)
	defer client.Close()

	ctx, stop := context.WithCancel(t.Context())
	var sent, acknowledged, read atomic.Int64
	produced, consumed := make(chan struct{}), make(chan struct{})
	var enough atomic.Bool
	go func() {
		defer close(produced)
		for ; !enough.Load() && ctx.Err() == nil; sent.Add(1) {
			client.Produce(ctx, kgo.StringRecord(fmt.Sprint(sent.Load())), func(_ *kgo.Record, err error) {
				if err == nil {
					acknowledged.Add(1)
				}
			})
		}
	}()
	go func() {
		defer close(consumed)
		for ctx.Err() == nil {
			for _, r := range client.PollFetches(ctx).Records() {
				if want := fmt.Sprint(read.Add(1) - 1); string(r.Value) != want {
					t.Errorf("offset %d holds record %s, want %s", r.Offset, r.Value, want)
					return
				}
			}
		}
	}()
	defer func() { stop(); <-produced; <-consumed }()

	for range 12 {
		id := 1 + random.Int32N(4)
		switch random.IntN(5) {
		case 0:
			c.Stop(id)
		case 1:
			c.Crash(id)
		case 2:
			c.Crash(1, 2, 3, 4)
			c.Restart(id%4+1, (id+1)%4+1, (id+2)%4+1)
		case 3:
			c.Wipe(id)
		case 4:
			var move kadm.AlterPartitionAssignmentsReq
			move.Assign("t", 0, []int32{id, id%4 + 1, (id+1)%4 + 1})
			_, err := kadm.NewClient(client).AlterPartitionAssignments(ctx, move)
			must(t, err)
		}
		c.Restart(id)
		before := acknowledged.Load()
		brokertest.Await(t, true, func() bool { return acknowledged.Load() > before+100 })
	}
	enough.Store(true)
	<-produced
	brokertest.Await(t, [2]int64{sent.Load(), sent.Load()}, func() [2]int64 { return [2]int64{acknowledged.Load(), read.Load()} })
}
