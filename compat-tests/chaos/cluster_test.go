//go:build compat

package chaos

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
	"github.com/klamm/klamm/compat-tests/internal/network"
	"github.com/klamm/klamm/internal/zktest"
)

const (
	brokers    = 4 // one more than the replicas, so that partitions can move
	replicas   = 3
	partitions = 3 // of every topic
	session    = 2 * time.Second
)

// The topics.
const (
	plain        = "plain"
	transactions = "transactions"
	copied       = "copied" // from transactions
	table        = "table"
)

var (
	topics    = []string{plain, transactions, copied, table}
	allTopics = []string{plain, transactions, copied, table, "__consumer_offsets", "__transaction_state"}
	rules     = history.Rules{Compacted: map[string]bool{table: true}, Copies: map[string]string{copied: transactions}, Lease: session}
)

// settings shorten every timer, so that a fault of a few seconds outlasts them.
var settings = map[string]string{
	"min.insync.replicas":                     "2",
	"offsets.topic.num.partitions":            fmt.Sprint(partitions),
	"transaction.state.log.num.partitions":    fmt.Sprint(partitions),
	"zookeeper.session.timeout.ms":            fmt.Sprint(session.Milliseconds()),
	"zookeeper.connection.timeout.ms":         fmt.Sprint(harness.Patience.Milliseconds()),
	"replica.lag.time.max.ms":                 "1500",
	"klamm.election.wait.ms":                  "1000",
	"leader.imbalance.check.interval.seconds": "5",
	"log.cleaner.backoff.ms":                  "500",
	"log.flush.offset.checkpoint.interval.ms": "1000",

	"group.initial.rebalance.delay.ms":         "0",
	"group.min.session.timeout.ms":             "3000",
	"group.consumer.min.session.timeout.ms":    "3000",
	"group.consumer.session.timeout.ms":        "3000",
	"group.consumer.min.heartbeat.interval.ms": "500",
	"group.consumer.heartbeat.interval.ms":     "500",

	"transaction.abort.timed.out.transaction.cleanup.interval.ms": "500",
}

// cluster is brokers that reach each other and ZooKeeper, and are reached by clients, only through its network.
type cluster struct {
	*harness.Cluster
	net       *network.Network
	entrances []string
	history   *history.Recorder
	plainID   kadm.TopicID
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{Cluster: &harness.Cluster{Kind: harness.Klamm}, net: network.New(), history: history.NewRecorder()}
	t.Cleanup(func() {
		c.net.Close()
		must(t, c.Close())
	})
	var err error
	c.ZooKeeper, err = zktest.Start(1)
	must(t, err)
	c.net.Route(network.ZooKeeper, c.ZooKeeper.Connect())
	for id := int32(1); id <= brokers; id++ {
		must(t, c.addBroker(id))
	}

	ctx, admin := harness.Context(t), c.admin(t)
	must(t, c.Start())
	for _, topic := range topics {
		configs := map[string]*string{"segment.ms": new("20000")}
		if topic == table {
			configs = map[string]*string{
				"cleanup.policy": new("compact"), "segment.ms": new("1000"), "min.cleanable.dirty.ratio": new("0.01"), "delete.retention.ms": new("3000"),
			}
		}
		created, err := admin.CreateTopic(ctx, partitions, replicas, configs, topic)
		must(t, err)
		if topic == plain {
			c.plainID = created.ID
		}
	}
	return c
}

func (c *cluster) addBroker(id int32) error {
	node := network.Node(id)
	entrance, err := c.net.Entrance(node, network.BrokerOrClient)
	if err != nil {
		return err
	}
	options := harness.Options{ID: id, Settings: maps.Clone(settings)}
	options.Settings["advertised.listeners"] = "PLAINTEXT://" + entrance
	if options.ZooKeeper, err = c.net.Entrance(network.ZooKeeper, network.Only(node)); err != nil {
		return err
	}
	b, err := harness.Start(options)
	if err != nil {
		return err
	}
	c.net.Route(node, b.Addr)
	c.Brokers, c.entrances = append(c.Brokers, b), append(c.entrances, entrance)
	return nil
}

// client panics on bad options, which are the test's own mistake.
func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	// Eager retries send more requests into each fault, and find its end sooner.
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.entrances...), kgo.MetadataMinAge(100 * time.Millisecond), kgo.RequestTimeoutOverhead(time.Second),
		kgo.AlwaysRetryEOF(), // a proxy accepts a connection to a dead broker, and then closes it
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	}, options...)...)
	if err != nil {
		panic(err)
	}
	return client
}

func (c *cluster) admin(t *testing.T) *kadm.Client {
	admin := kadm.NewClient(c.client())
	t.Cleanup(admin.Close)
	return admin
}

func (c *cluster) note(kind history.Kind, format string, args ...any) {
	c.history.Add(history.Event{Kind: kind, Note: fmt.Sprintf(format, args...)})
}

// settle waits until every broker says that every partition has three replicas in sync.
func (c *cluster) settle(ctx context.Context) error {
	for _, b := range c.Brokers {
		if !b.Running() {
			return fmt.Errorf("broker %d has ended by itself", b.ID)
		}
	}
	return c.Await(ctx, allTopics, harness.EveryPartition(func(p kmsg.MetadataResponseTopicPartition) bool {
		return harness.InSync(p) && len(p.Replicas) == replicas
	}))
}
