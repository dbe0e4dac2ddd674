//go:build compat

package compat

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// throttles adds up the throttle times that a client is told.
type throttles struct{ nanos atomic.Int64 }

func (s *throttles) OnBrokerThrottle(_ kgo.BrokerMetadata, wait time.Duration, _ bool) {
	s.nanos.Add(int64(wait))
}

func TestQuotasHoldAProducerAndAConsumerToTheirRate(t *testing.T) {
	t.Parallel()
	const rate, requestBytes, recordBytes, count = 1_000_000, 250_000, 10_000, 800
	broker := harness.Serve(t, map[string]string{"quota.window.num": "2"}) // a burst of one second
	createTopic(t, broker.Addr, "limited", 1, nil)
	altered, err := newAdmin(t, broker.Addr).AlterClientQuotas(harness.Context(t), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("limited")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: rate}, {Key: "consumer_byte_rate", Value: rate}},
	}})
	must(t, err)
	must(t, altered[0].Err)

	held := func(who string, move func(*kgo.Client), options ...kgo.Opt) {
		var told throttles
		client := newFranz(t, broker.Addr, append(options, kgo.ClientID("limited"), kgo.WithHooks(&told))...)
		began := time.Now()
		move(client)
		// The burst and the last request are not waited for.
		took, least := time.Since(began), (count*recordBytes-rate-2*requestBytes)*time.Second/rate
		t.Logf("the %s moved %d bytes in %v, and was told to wait %v", who, count*recordBytes, took, time.Duration(told.nanos.Load()))
		if took < least || told.nanos.Load() == 0 {
			t.Errorf("want at least %v, and throttle times", least)
		}
	}
	held("producer", func(c *kgo.Client) {
		var records []*kgo.Record
		for range count {
			records = append(records, &kgo.Record{Topic: "limited", Value: make([]byte, recordBytes)})
		}
		must(t, c.ProduceSync(harness.Context(t), records...).FirstErr())
	}, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(requestBytes))
	held("consumer", func(c *kgo.Client) {
		for ctx, got := harness.Context(t), 0; got < count; {
			fetches := c.PollFetches(ctx)
			must(t, fetches.Err())
			got += fetches.NumRecords()
		}
	}, kgo.ConsumeTopics("limited"), kgo.FetchMaxPartitionBytes(requestBytes))
}
