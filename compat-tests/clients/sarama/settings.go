package main

import (
	"time"

	"github.com/IBM/sarama"

	"github.com/klamm/klamm/internal/compat/protocol"
)

const (
	retries = 100
	backoff = 100 * time.Millisecond
)

func configure(s protocol.Settings) (*sarama.Config, error) {
	c := sarama.NewConfig()
	c.ClientID = s.ClientID
	c.Metadata.Retry.Max, c.Metadata.Retry.Backoff = retries, backoff
	configureProducer(c, s)
	if s.Group != "" {
		configureConsumer(c, s)
	}
	if s.GiveUpMs > 0 {
		c.Metadata.Timeout = time.Duration(s.GiveUpMs) * time.Millisecond
	}
	return c, configureLogin(c, s)
}

func configureProducer(c *sarama.Config, s protocol.Settings) {
	p := &c.Producer
	p.Return.Successes, p.Retry.Max, p.Partitioner = true, retries, newPartitioner
	if acks, ok := map[string]sarama.RequiredAcks{"0": sarama.NoResponse, "1": sarama.WaitForLocal, "all": sarama.WaitForAll}[s.Acks]; ok {
		p.RequiredAcks = acks
	}
	p.Compression = map[string]sarama.CompressionCodec{
		"gzip": sarama.CompressionGZIP, "snappy": sarama.CompressionSnappy, "lz4": sarama.CompressionLZ4, "zstd": sarama.CompressionZSTD,
	}[s.Compression]
	if s.Idempotent || s.TransactionalID != "" {
		p.Idempotent, p.RequiredAcks, c.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
		p.Transaction.ID = s.TransactionalID
	}
	if s.MaxRecordBytes > 0 {
		p.MaxMessageBytes = int(s.MaxRecordBytes)
	}
}

func configureConsumer(c *sarama.Config, s protocol.Settings) {
	consumer, group := &c.Consumer, &c.Consumer.Group
	consumer.Retry.Backoff, consumer.MaxWaitTime = backoff, 250*time.Millisecond
	consumer.Offsets.AutoCommit.Enable = s.AutoCommit
	consumer.Offsets.Initial = map[string]int64{"earliest": sarama.OffsetOldest, "latest": sarama.OffsetNewest}[s.OffsetReset]
	if s.Isolation == "read_committed" {
		consumer.IsolationLevel = sarama.ReadCommitted
	}
	group.InstanceId = s.InstanceID
	group.Session.Timeout = time.Duration(s.SessionTimeoutMs) * time.Millisecond
	group.Heartbeat.Interval = time.Duration(s.HeartbeatMs) * time.Millisecond
	group.Rebalance.Retry.Max, group.Rebalance.Retry.Backoff = retries, backoff
	if strategy, ok := map[string]sarama.BalanceStrategy{
		"range": sarama.NewBalanceStrategyRange(), "roundrobin": sarama.NewBalanceStrategyRoundRobin(),
		"sticky": sarama.NewBalanceStrategySticky(), "cooperative-sticky": sarama.NewBalanceStrategyCooperativeSticky(),
	}[s.Assignor]; ok {
		group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{strategy}
	}
}
