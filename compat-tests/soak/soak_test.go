//go:build compat && slow

package soak

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var length = flag.Duration("soak", 30*time.Minute, "how long the load runs; its first third must outlast the 5 minutes for which notices are kept")

const samplesPerRun = 180

// Whatever is kept for hours or days by default goes within a minute or two.
var shortMemory = map[string]string{
	"auto.create.topics.enable":                                   "false",
	"min.insync.replicas":                                         "2",
	"log.roll.ms":                                                 "20000",
	"log.retention.check.interval.ms":                             "5000",
	"log.cleaner.backoff.ms":                                      "5000",
	"log.cleaner.delete.retention.ms":                             "10000",
	"log.cleaner.min.cleanable.ratio":                             "0.1",
	"offsets.topic.num.partitions":                                "6",
	"offsets.retention.minutes":                                   "1",
	"offsets.retention.check.interval.ms":                         "5000",
	"group.initial.rebalance.delay.ms":                            "0",
	"group.consumer.min.session.timeout.ms":                       "10000",
	"group.consumer.session.timeout.ms":                           "10000",
	"group.consumer.min.heartbeat.interval.ms":                    "1000",
	"group.consumer.heartbeat.interval.ms":                        "1000",
	"transaction.state.log.num.partitions":                        "6",
	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "2000",
	"transactional.id.expiration.ms":                              "60000",
	"producer.id.expiration.ms":                                   "60000",
	"producer.id.expiration.check.interval.ms":                    "5000",
	"max.incremental.fetch.session.cache.slots":                   "40",
	"connections.max.idle.ms":                                     "30000",
}

// Each of these must rise in the last third, or the run did not show what it claims.
var witnesses = []string{
	"klamm_connections_accepted_total", "klamm_connections_dropped_total", "klamm_topic_fetched_bytes_total",
	"klamm_transactions_committed_total", "klamm_transactions_aborted_total", "klamm_transactions_timed_out_total",
	"klamm_cleaner_deleted_segments_total", "klamm_cleaner_compactions_total",
}

// series are the samples of each metric of one broker.
type series map[string][]float64

func TestChurnLeavesMemoryDescriptorsAndGoroutinesFlat(t *testing.T) {
	cluster := harness.ServeCluster(t, harness.ClusterOptions{Kind: harness.Klamm, Settings: shortMemory})
	for _, b := range cluster.Brokers {
		b.OpenHTTP()
		if err := b.Stop(); err != nil {
			t.Fatal(err)
		}
	}
	if err := cluster.Start(); err != nil {
		t.Fatal(err)
	}

	running, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for _, c := range newLoad(t, cluster).churns() {
		wg.Go(func() {
			rounds, err := c.repeat(running)
			if t.Logf("%s: %d rounds", c.name, rounds); err != nil {
				t.Errorf("%s: %v", c.name, err)
				stop()
			}
		})
	}
	measured, err := sample(running, cluster)
	stop()
	if wg.Wait(); err != nil {
		t.Fatal(err)
	}

	for i, of := range measured {
		for _, g := range gauges {
			middle, last, err := g.judge(of[g.metric])
			if t.Logf("broker %d: %s: %.1f, then %.1f", i+1, g.name, middle, last); err != nil {
				t.Errorf("broker %d: %v; its samples: %.0f", i+1, err, of[g.metric])
			}
		}
	}
	for _, name := range witnesses {
		var rise float64
		for _, of := range measured {
			rise += of[name][samplesPerRun-1] - of[name][samplesPerRun*2/3]
		}
		if rise <= 0 {
			t.Errorf("%s stood still in the last third", name)
		}
	}
	if usage, err := cluster.Usage(); err == nil {
		t.Logf("the brokers and ZooKeeper used %.2f cores", usage.CPU.Seconds()/length.Seconds())
	}
}

func sample(ctx context.Context, cluster *harness.Cluster) ([]series, error) {
	names := append([]string(nil), witnesses...)
	for _, g := range gauges {
		names = append(names, g.metric)
	}
	measured := make([]series, len(cluster.Brokers))
	for i := range measured {
		measured[i] = series{}
	}
	ticks := time.Tick(*length / samplesPerRun)
	for range samplesPerRun {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil, fmt.Errorf("the load has ended: %w", ctx.Err())
		}
		for i, b := range cluster.Brokers {
			metrics, err := b.Metrics(ctx)
			if err != nil {
				return nil, fmt.Errorf("broker %d: %w", b.ID, err)
			}
			for _, name := range names {
				measured[i][name] = append(measured[i][name], metrics[name])
			}
		}
	}
	return measured, nil
}
