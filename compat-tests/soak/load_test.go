//go:build compat && slow

package soak

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	agingTopic = "aging" // by retention
	keyedTopic = "keyed" // compacted
	partitions = 6
)

// A churn is one kind of work. Each round uses new names, so that whatever is kept by name piles up.
type churn struct {
	name  string
	every time.Duration
	round func(ctx context.Context, n int) error
}

// repeat finishes the round that it is in when running ends.
func (c churn) repeat(running context.Context) (rounds int, err error) {
	for ticks := time.Tick(c.every); ; rounds++ {
		select {
		case <-running.Done():
			return rounds, nil
		case <-ticks:
		}
		ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
		err := c.round(ctx, rounds)
		if cancel(); err != nil {
			return rounds, err
		}
	}
}

type load struct {
	addrs   []string
	lasting *kgo.Client
	admin   *kadm.Client
}

func newLoad(t *testing.T, cluster *harness.Cluster) load {
	l := load{addrs: cluster.Addrs(), lasting: cluster.Client(t, kgo.ProducerBatchCompression(kgo.Lz4Compression()))}
	l.admin = kadm.NewClient(l.lasting)
	for topic, settings := range map[string]map[string]*string{
		agingTopic: {"retention.ms": new("30000")},
		keyedTopic: {"cleanup.policy": new("compact")},
	} {
		if _, err := l.admin.CreateTopic(harness.Context(t), partitions, 3, settings, topic); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func (l load) churns() []churn {
	return []churn{
		{"a lasting producer", 500 * time.Millisecond, l.write},
		{"bare connections", 200 * time.Millisecond, l.connect},
		{"idempotent producers", time.Second, l.produceOnce},
		{"transactional producers", time.Second, l.transact},
		{"new classic groups", 3 * time.Second, l.consume(fresh("classic"))},
		{"new consumer groups", 3 * time.Second, l.consume(fresh("consumer"), kgo.ServerSideBalancer())},
		{"members of one classic group", 3 * time.Second, l.consume(same("classic"))},
		{"members of one consumer group", 3 * time.Second, l.consume(same("consumer"), kgo.ServerSideBalancer())},
		{"topics", 3 * time.Second, l.useTopic},
	}
}

func fresh(name string) func(int) string {
	return func(n int) string { return fmt.Sprint(name, "-", n) }
}

func same(name string) func(int) string { return func(int) string { return name } }

// client returns a new client and its end. One that vanishes says nothing to the brokers first.
func (l load) client(id string, vanish bool, options ...kgo.Opt) (*kgo.Client, func(), error) {
	alive, kill := context.WithCancel(context.Background())
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.addrs...), kgo.ClientID(id), kgo.WithContext(alive),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(250*time.Millisecond))...)
	return client, func() {
		if vanish {
			kill()
		}
		client.Close()
		kill()
	}, err
}

func (l load) write(ctx context.Context, n int) error {
	var records []*kgo.Record
	for i := range 20 {
		keyed := &kgo.Record{Topic: keyedTopic, Key: fmt.Append(nil, (n*20+i)%500), Value: make([]byte, 200)}
		if (n+i)%7 == 0 {
			keyed.Value = nil
		}
		records = append(records, keyed, &kgo.Record{Topic: agingTopic, Key: keyed.Key, Value: make([]byte, 500)})
	}
	return l.lasting.ProduceSync(ctx, records...).FirstErr()
}

// connect leaves without a word, within a frame, or without reading its answer.
func (l load) connect(ctx context.Context, n int) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.addrs[n/3%len(l.addrs)])
	if err != nil {
		return err
	}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(fmt.Sprint("bare-", n))).AppendRequest(nil, kmsg.NewPtrMetadataRequest(), 1)
	_, err = conn.Write(frame[:len(frame)*(n%3)/2])
	return errors.Join(err, conn.Close())
}

func (l load) produceOnce(ctx context.Context, n int) error {
	client, end, err := l.client(fmt.Sprint("producer-", n), n%2 == 0)
	if err != nil {
		return err
	}
	defer end()
	key := fmt.Append(nil, n%500)
	return client.ProduceSync(ctx, &kgo.Record{Topic: agingTopic, Key: key}, &kgo.Record{Topic: keyedTopic, Key: key, Value: key}).FirstErr()
}

// transact commits, aborts, or leaves its transaction to time out.
func (l load) transact(ctx context.Context, n int) error {
	id, abandon := fmt.Sprint("transactor-", n), n%5 == 0
	client, end, err := l.client(id, abandon, kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Second))
	if err != nil {
		return err
	}
	defer end()
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	key := fmt.Append(nil, n%500)
	err = client.ProduceSync(ctx, &kgo.Record{Topic: agingTopic, Key: key}, &kgo.Record{Topic: keyedTopic, Key: key, Value: key}).FirstErr()
	if err != nil || abandon {
		return err
	}
	return client.EndTransaction(ctx, n%2 == 0)
}

// consume has a member join, read, commit, and leave or vanish. Every other one commits in a transaction.
func (l load) consume(group func(n int) string, protocol ...kgo.Opt) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		id := fmt.Sprint(group(n), "-member-", n)
		options := append([]kgo.Opt{
			kgo.ConsumerGroup(group(n)), kgo.ConsumeTopics(agingTopic), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
			kgo.SessionTimeout(10 * time.Second), kgo.HeartbeatInterval(time.Second), kgo.DisableAutoCommit(),
		}, protocol...)
		if n%2 == 1 {
			return l.consumeInTransaction(ctx, id, options)
		}
		client, end, err := l.client(id, n%4 == 0, options...)
		if err != nil {
			return err
		}
		defer end()
		if err := client.PollFetches(ctx).Err(); err != nil {
			return err
		}
		return client.CommitUncommittedOffsets(ctx)
	}
}

func (l load) consumeInTransaction(ctx context.Context, id string, options []kgo.Opt) error {
	session, err := kgo.NewGroupTransactSession(append(options, kgo.SeedBrokers(l.addrs...), kgo.ClientID(id), kgo.TransactionalID(id),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := session.PollFetches(ctx).Err(); err != nil {
		return err
	}
	if err := session.Begin(); err != nil {
		return err
	}
	_, err = session.End(ctx, kgo.TryCommit)
	return err
}

// useTopic makes a topic, writes and reads it, and deletes it under its reader.
func (l load) useTopic(ctx context.Context, n int) error {
	topic := fmt.Sprint("brief-", n)
	if _, err := l.admin.CreateTopic(ctx, 3, 3, map[string]*string{"retention.ms": new("60000")}, topic); err != nil {
		return err
	}
	client, end, err := l.client(topic, n%2 == 0, kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer end()
	for key := range 3 {
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: topic, Key: fmt.Append(nil, key)}).FirstErr(); err != nil {
			return err
		}
	}
	if err := client.PollFetches(ctx).Err(); err != nil {
		return err
	}
	_, err = l.admin.DeleteTopic(ctx, topic)
	return err
}
