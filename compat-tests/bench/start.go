//go:build compat

package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// settleTime lets a broker finish what it starts in the background.
const settleTime = 2 * time.Second

var (
	toMetadata = &metric{name: "To a Metadata answer", unit: "ms", atMost: 50, ratios: ratios{kafka: 1.0 / 50}, chart: "Start, to a Metadata answer"}
	toCommit   = &metric{name: "To a group's first commit", unit: "ms", ratios: ratios{kafka: 1.0 / 30}}
	idleRSS    = &metric{name: "Idle memory afterwards", unit: "MiB", atMost: 30, ratios: ratios{kafka: 1.0 / 13}}
)

// start measures from the exec of a first start. The formatting that Kafka needs beforehand is not counted.
var start = workload{name: "start", metrics: []*metric{toMetadata, toCommit, idleRSS}, peers: []harness.Kind{kafka, kfake}, measure: measureStart}

func measureStart(ctx context.Context, broker *harness.Broker) (sample, error) {
	ready := time.Now()
	sinceExec := func() float64 { return milliseconds(broker.ReadyAfter + time.Since(ready)) }
	if _, err := broker.Metadata(ctx, nil); err != nil {
		return nil, err
	}
	s := sample{toMetadata: sinceExec()}
	member, err := firstCommit(ctx, broker.Addr)
	if err != nil {
		return nil, err
	}
	s[toCommit] = sinceExec()
	member.Close()

	err = pause(ctx, settleTime)
	idle, usageErr := broker.Usage()
	s[idleRSS] = mebibytes(idle.RSS)
	return s, errors.Join(err, usageErr)
}

// firstCommit makes a topic and writes a record, which a group then reads and commits.
func firstCommit(ctx context.Context, addr string) (*kgo.Client, error) {
	const topic = "first"
	producer, err := promptClient(addr)
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	if _, err := kadm.NewClient(producer).CreateTopic(ctx, 1, 1, nil, topic); err != nil {
		return nil, err
	}
	if err := producer.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr(); err != nil {
		return nil, err
	}
	member, err := kgo.NewClient(append(promptOptions(addr), kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
	if err != nil {
		return nil, err
	}
	var records []*kgo.Record
	for len(records) == 0 && ctx.Err() == nil { // a coordinator that is still loading gives errors first
		records = member.PollFetches(ctx).Records()
	}
	return member, errors.Join(ctx.Err(), member.CommitRecords(ctx, records...))
}
