package telemetry_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

func writeThree(t *testing.T, conn *brokertest.Conn, acks int16) {
	t.Helper()
	var b batch.Builder
	for range 3 {
		b.Add(time.Now().UnixMilli(), nil, []byte("value"))
	}
	req := &kmsg.ProduceRequest{Version: 12, Acks: acks, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b.Build()}}},
	}}
	if code := brokertest.Call[*kmsg.ProduceResponse](conn, req).Topics[0].Partitions[0].ErrorCode; code != 0 {
		t.Fatalf("error %d", code)
	}
}

func TestReplicationShowsInTheMetrics(t *testing.T) {
	c := brokertest.StartCluster(t, klamm.Config{Brokers: 3, HTTP: "127.0.0.1:0"})
	c.CreateTopic("t", []int32{1, 2}, "min.insync.replicas", "2")
	expect := func(broker string, want map[string]int) {
		t.Helper()
		p := scrape(t, c.HTTPAddr())
		p.lint(t)
		for name, value := range want {
			p.expect(t, value, "klamm_"+name, "broker="+broker)
		}
	}
	writeThree(t, c.Dial(1), -1)
	expect("1", map[string]int{"partitions_under_replicated": 0, "partitions_under_min_isr": 0, "follower_lag": 0, "cluster_brokers": 3, "cluster_controller": 1})

	c.Stop(1)
	writeThree(t, c.Dial(2), 1)
	expect("2", map[string]int{"partitions_under_replicated": 1, "partitions_under_min_isr": 1, "elections_total": 1, "cluster_brokers": 2})
	c.Restart(1)
	c.AwaitLeader("t", 2, 1, 2)
	c.Stop(1, 2)
	expect("3", map[string]int{"partitions_offline": 1, "cluster_controller": 1})

	c.Wipe(1)
	c.Restart(1)
	req := &kmsg.ElectLeadersRequest{Version: 2, ElectionType: 1, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
	brokertest.Call[*kmsg.ElectLeadersResponse](c.Dial(1), req)
	c.Restart(2)
	c.AwaitLeader("t", 1, 1, 2)
	c.Stop(2)
	expect("1", map[string]int{"partitions_offline": 0, "elections_unclean_total": 1, "isr_expansions_total": 1, "isr_shrinks_total": 1})
}

func TestFollowerLagIsWhatItHasNotFetched(t *testing.T) {
	gate := brokertest.NewGate(t)
	c := brokertest.StartCluster(t, klamm.Config{Brokers: 2, HTTP: "127.0.0.1:0", BrokerSettings: gate.BrokerSettings()})
	c.CreateTopic("t", []int32{1, 2})
	scrapeWhen(t, c.HTTPAddr(), "a follower", func(p page) bool { return len(p.series("klamm_follower_lag")) == 1 })
	gate.Shut()
	defer gate.Open()
	writeThree(t, c.Dial(1), 1)
	scrape(t, c.HTTPAddr()).expect(t, 3, "klamm_follower_lag", "broker=1", "topic=t", "partition=0", "follower=2")
}
