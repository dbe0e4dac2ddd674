package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// consumer reads either partitions by itself or as a member of a group, whose handler it is.
type consumer struct {
	client  sarama.Client
	groupID string
	inbox   godriver.Inbox

	alone   sarama.Consumer
	readers map[protocol.Position]func() // stops the reader of a partition; the offset is 0

	group   sarama.ConsumerGroup
	leave   func()
	session atomic.Pointer[sarama.ConsumerGroupSession]
}

func newConsumer(client sarama.Client, groupID string) (*consumer, error) {
	alone, err := sarama.NewConsumerFromClient(client)
	return &consumer{client: client, groupID: groupID, inbox: make(godriver.Inbox), alone: alone, readers: map[protocol.Position]func(){}}, err
}

// readFrom also seeks, which in sarama is to close a partition's consumer and open another.
func (c *consumer) readFrom(positions []protocol.Position) error {
	for _, p := range positions {
		key := protocol.Position{Topic: p.Topic, Partition: p.Partition}
		if stop, ok := c.readers[key]; ok {
			stop()
		}
		partition, err := c.alone.ConsumePartition(p.Topic, p.Partition, p.Offset)
		if errors.Is(err, sarama.ErrOffsetOutOfRange) { // sarama resets only a group's position by itself
			partition, err = c.alone.ConsumePartition(p.Topic, p.Partition, c.client.Config().Consumer.Offsets.Initial)
		}
		if err != nil {
			return err
		}
		c.readers[key] = godriver.Go(func(ctx context.Context) {
			defer partition.Close()
			c.forward(ctx, partition.Messages(), func(*sarama.ConsumerMessage) {})
		})
	}
	return nil
}

func (c *consumer) forward(ctx context.Context, messages <-chan *sarama.ConsumerMessage, polled func(*sarama.ConsumerMessage)) {
	for {
		select {
		case <-ctx.Done():
			return
		case m, open := <-messages:
			if !open || !c.inbox.Put(ctx, toRecord(m)) {
				return
			}
			polled(m)
		}
	}
}

func toRecord(m *sarama.ConsumerMessage) protocol.Record {
	record := protocol.Record{Topic: m.Topic, Partition: m.Partition, Offset: m.Offset, Key: m.Key, Value: m.Value}
	record.Timestamp = max(m.Timestamp.UnixMilli(), -1) // the library gives the zero time for none
	for _, h := range m.Headers {
		record.Headers = append(record.Headers, protocol.Header{Key: string(h.Key), Value: h.Value})
	}
	return record
}

func (c *consumer) subscribe(topics []string) (err error) {
	if c.group, err = sarama.NewConsumerGroupFromClient(c.groupID, c.client); err != nil {
		return err
	}
	c.leave = godriver.Go(func(ctx context.Context) {
		for ctx.Err() == nil { // a rebalance ends Consume
			if err := c.group.Consume(ctx, topics, c); err != nil {
				slog.Warn("the session failed", "error", err)
				time.Sleep(backoff)
			}
		}
	})
	return nil
}

func (c *consumer) Setup(session sarama.ConsumerGroupSession) error {
	c.session.Store(&session)
	return nil
}

func (c *consumer) Cleanup(sarama.ConsumerGroupSession) error {
	c.session.Store(nil)
	return nil
}

func (c *consumer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	c.forward(session.Context(), claim.Messages(), func(m *sarama.ConsumerMessage) {
		if c.client.Config().Consumer.Offsets.AutoCommit.Enable {
			session.MarkMessage(m, "")
		}
	})
	return nil
}

func (c *consumer) commit(admin sarama.ClusterAdmin, positions []protocol.Position) error {
	current := c.session.Load()
	if current == nil {
		return errors.New("the consumer is between two sessions")
	}
	session := *current
	for _, p := range positions {
		// One only moves the offset forward, and the other only back.
		session.MarkOffset(p.Topic, p.Partition, p.Offset, "")
		session.ResetOffset(p.Topic, p.Partition, p.Offset, "")
	}
	session.Commit()

	// Commit does not say whether it failed.
	stored, err := admin.ListConsumerGroupOffsets(c.groupID, nil)
	if err != nil {
		return err
	}
	for _, p := range positions {
		if block := stored.GetBlock(p.Topic, p.Partition); block == nil || block.Offset != p.Offset {
			return fmt.Errorf("offset %d of partition %d was not committed", p.Offset, p.Partition)
		}
	}
	return nil
}

func (c *consumer) close() (err error) {
	for _, stop := range c.readers {
		stop()
	}
	if c.group != nil {
		c.leave()
		err = c.group.Close()
	}
	return errors.Join(err, c.alone.Close())
}
