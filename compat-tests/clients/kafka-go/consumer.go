package main

import (
	"context"
	"errors"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// consumer has a Reader for each assigned partition, or one for its group.
type consumer struct {
	settings protocol.Settings
	config   kafka.ReaderConfig
	inbox    godriver.Inbox
	readers  map[protocol.Position]reader // by partition; the offset is 0
}

type reader struct {
	*kafka.Reader
	pause func()
}

// inGroup is where the Reader of a group is kept.
var inGroup protocol.Position

func newConsumer(brokers []string, s protocol.Settings) *consumer {
	config := kafka.ReaderConfig{
		Brokers: brokers, Dialer: &kafka.Dialer{ClientID: s.ClientID, Timeout: kafka.DefaultDialer.Timeout}, ErrorLogger: errorLogger,
		MaxWait: time.Second, MaxAttempts: attempts, ReadBackoffMax: backoff, MaxBytes: int(s.MaxRecordBytes),
		StartOffset: map[string]int64{"earliest": kafka.FirstOffset, "latest": kafka.LastOffset}[s.OffsetReset],
	}
	if s.Isolation == "read_committed" {
		config.IsolationLevel = kafka.ReadCommitted
	}
	return &consumer{settings: s, config: config, inbox: make(godriver.Inbox), readers: map[protocol.Position]reader{}}
}

func (c *consumer) readFrom(positions []protocol.Position) error {
	for _, p := range positions {
		key := protocol.Position{Topic: p.Topic, Partition: p.Partition}
		r, ok := c.readers[key]
		if ok {
			r.pause()
		} else {
			config := c.config
			config.Topic, config.Partition = p.Topic, int(p.Partition)
			r.Reader = kafka.NewReader(config)
		}
		if err := r.SetOffset(p.Offset); err != nil {
			return err
		}
		c.readers[key] = reader{r.Reader, c.forward(r.FetchMessage)}
	}
	return nil
}

func (c *consumer) subscribe(topics []string) {
	s, config := c.settings, c.config
	config.GroupID, config.GroupTopics, config.JoinGroupBackoff = s.Group, topics, backoff
	config.SessionTimeout = time.Duration(s.SessionTimeoutMs) * time.Millisecond
	config.HeartbeatInterval = time.Duration(s.HeartbeatMs) * time.Millisecond
	config.GroupBalancers = map[string][]kafka.GroupBalancer{
		"range": {kafka.RangeGroupBalancer{}}, "roundrobin": {kafka.RoundRobinGroupBalancer{}},
	}[s.Assignor]
	if s.AutoCommit {
		config.CommitInterval = 200 * time.Millisecond
	}
	r := kafka.NewReader(config)
	next := r.FetchMessage
	if s.AutoCommit {
		next = r.ReadMessage
	}
	c.readers[inGroup] = reader{r, c.forward(next)}
}

func (c *consumer) forward(next func(context.Context) (kafka.Message, error)) (pause func()) {
	return godriver.Go(func(ctx context.Context) {
		for ctx.Err() == nil {
			m, err := next(ctx)
			if err != nil {
				errorLogger("reading: %v", err) // the Reader carries on
				continue
			}
			record := protocol.Record{Topic: m.Topic, Partition: int32(m.Partition), Offset: m.Offset, Key: m.Key, Value: m.Value}
			record.Timestamp = max(m.Time.UnixMilli(), -1) // the library gives the zero time for none
			for _, h := range m.Headers {
				record.Headers = append(record.Headers, protocol.Header(h))
			}
			c.inbox.Put(ctx, record)
		}
	})
}

func (c *consumer) commit(ctx context.Context, positions []protocol.Position) error {
	var last []kafka.Message
	for _, p := range positions {
		last = append(last, kafka.Message{Topic: p.Topic, Partition: int(p.Partition), Offset: p.Offset - 1})
	}
	return c.readers[inGroup].CommitMessages(ctx, last...)
}

func (c *consumer) close() (err error) {
	for _, r := range c.readers {
		r.pause()
		err = errors.Join(err, r.Close())
	}
	return err
}
