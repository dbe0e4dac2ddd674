//go:build compat

package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/internal/zktest"
)

// ClusterOptions describes a cluster to start.
type ClusterOptions struct {
	Kind       Kind              // empty for Klamm
	Brokers    int               // 0 for 3
	ZooKeepers int               // 0 for 1; Kafka has none
	Chroot     string            // such as "/a/b"
	Settings   map[string]string // of every broker

	ZooKeeperTLS *zktest.TLS // nil for none
	Login        []kgo.Opt   // what every client needs to get in
}

// Cluster is Klamm processes on a real ZooKeeper, or nodes of the real Kafka that are all both broker and controller.
type Cluster struct {
	Kind      Kind
	Brokers   []*Broker        // with ids from 1
	ZooKeeper *zktest.Ensemble // nil for Kafka
}

// StartCluster starts a cluster, and returns when every broker knows all the others. The caller must call Close.
func StartCluster(options ClusterOptions) (*Cluster, error) {
	c := &Cluster{Kind: cmp.Or(options.Kind, Klamm)}
	err := c.prepare(options)
	if err == nil {
		err = c.Start()
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) prepare(options ClusterOptions) (err error) {
	var ids []int32
	for i := range cmp.Or(options.Brokers, 3) {
		ids = append(ids, int32(i+1))
	}
	each := Options{Kind: c.Kind, Settings: options.Settings}
	if c.Kind == Kafka {
		each.quorum, err = newKafkaQuorum(ids...)
	} else if c.ZooKeeper, err = zktest.StartTLS(cmp.Or(options.ZooKeepers, 1), options.ZooKeeperTLS); err == nil {
		each.ZooKeeper = c.ZooKeeper.Connect() + options.Chroot
	}
	if err != nil {
		return err
	}
	for _, each.ID = range ids {
		b, err := Prepare(each)
		if err != nil {
			return err
		}
		b.login = options.Login
		c.Brokers = append(c.Brokers, b)
	}
	return nil
}

// Start starts whatever does not run: ZooKeeper, then the brokers all at once. It returns when each lists them all.
func (c *Cluster) Start() error {
	if c.ZooKeeper != nil {
		if err := c.ZooKeeper.Start(); err != nil {
			return err
		}
	}
	var starting errgroup.Group
	for _, b := range c.Brokers {
		if !b.Running() {
			starting.Go(b.Restart)
		}
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	return c.Await(ctx, []string{}, func(m *kmsg.MetadataResponse) error {
		if len(m.Brokers) < len(c.Brokers) {
			return fmt.Errorf("%d of %d brokers are listed", len(m.Brokers), len(c.Brokers))
		}
		return nil
	})
}

// Broker returns the broker with that id.
func (c *Cluster) Broker(id int32) *Broker { return c.Brokers[id-1] }

// Addrs returns the address of every broker, running or not.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// Bootstrap returns the addresses as bootstrap.servers takes them.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addrs(), ",") }

// Usage adds up that of every broker and ZooKeeper server, which must all run.
func (c *Cluster) Usage() (sum Usage, err error) {
	add := func(u Usage, failed error) {
		sum = Usage{RSS: sum.RSS + u.RSS, PeakRSS: sum.PeakRSS + u.PeakRSS, CPU: sum.CPU + u.CPU, Compiling: sum.Compiling + u.Compiling}
		err = errors.Join(err, failed)
	}
	for _, b := range c.Brokers {
		add(b.Usage())
	}
	if c.ZooKeeper != nil {
		for _, server := range c.ZooKeeper.Servers {
			add(server.Usage())
		}
	}
	return sum, err
}

// Kill kills every broker and ZooKeeper server, and keeps their data. They are frozen first, so that none sees
// another go.
func (c *Cluster) Kill() {
	for _, b := range c.Brokers {
		if b.Running() {
			_ = b.Freeze() // fails only if it has just ended
		}
	}
	if c.ZooKeeper != nil {
		c.ZooKeeper.Kill()
	}
	for _, b := range c.Brokers {
		b.Kill()
	}
}

// Close kills everything and removes its data.
func (c *Cluster) Close() error {
	c.Kill()
	var errs []error
	for _, b := range c.Brokers {
		errs = append(errs, b.Close())
	}
	if c.ZooKeeper != nil {
		errs = append(errs, c.ZooKeeper.Close())
	}
	return errors.Join(errs...)
}

// Await waits until check accepts what each broker that is not stopped, killed or frozen says about the topics.
func (c *Cluster) Await(ctx context.Context, topics []string, check func(*kmsg.MetadataResponse) error) error {
	for _, b := range c.Brokers {
		if b.down || b.frozen {
			continue
		}
		if err := Poll(ctx, func() error {
			metadata, err := b.Metadata(ctx, topics)
			if err != nil {
				return err
			}
			return check(metadata)
		}); err != nil {
			return fmt.Errorf("broker %d: %w", b.ID, err)
		}
	}
	return nil
}

// Metadata asks this broker, and no other, about the topics; nil stands for all.
func (b *Broker) Metadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	client, err := kgo.NewClient(append(slices.Clip(b.login), kgo.SeedBrokers(b.Addr), kgo.RequestRetries(0))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request.RequestWith(ctx, client.SeedBrokers()[0])
}

// EveryPartition makes a check for [Cluster.Await] of one that looks at a single partition.
func EveryPartition(holds func(kmsg.MetadataResponseTopicPartition) bool) func(*kmsg.MetadataResponse) error {
	return func(m *kmsg.MetadataResponse) error {
		for _, topic := range m.Topics {
			if topic.ErrorCode != 0 {
				return fmt.Errorf("%s has error %d", *topic.Topic, topic.ErrorCode)
			}
			for _, p := range topic.Partitions {
				if !holds(p) {
					return fmt.Errorf("%s-%d has leader %d, replicas %v and ISR %v", *topic.Topic, p.Partition, p.Leader, p.Replicas, p.ISR)
				}
			}
		}
		return nil
	}
}

// InSync reports whether a partition has a leader, and all its replicas in the ISR.
func InSync(p kmsg.MetadataResponseTopicPartition) bool {
	return slices.Contains(p.ISR, p.Leader) && len(p.ISR) == len(p.Replicas)
}

// Poll calls check until it returns nil. When ctx ends it returns check's last error from before that.
func Poll(ctx context.Context, check func() error) error {
	var last error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return last
		}
	}
}
