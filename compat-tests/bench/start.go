//go:build compat

package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// settleTime lets a broker finish what it starts in the background.
const settleTime = 2 * time.Second

var (
	toReady    = &metric{name: "exec to ready", unit: "ms", atMost: 50}
	toMetadata = &metric{name: "exec to first Metadata", unit: "ms"}
	idleRSS    = &metric{name: "idle memory", unit: "MiB", atMost: 30}
)

// start measures a first start. Klamm is ready at its ready line. Kafka prints none, and is ready once Metadata
// lists it; the formatting that it needs beforehand is not counted.
var start = workload{name: "start", metrics: []*metric{toReady, toMetadata, idleRSS}, measure: measureStart}

func measureStart(ctx context.Context, broker *harness.Broker) (sample, error) {
	firstAnswer := broker.ReadyAfter
	if broker.Kind == harness.Klamm {
		ready := time.Now()
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.RequestRetries(0))
		if err != nil {
			return nil, err
		}
		defer client.Close()
		if _, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client); err != nil {
			return nil, err
		}
		firstAnswer += time.Since(ready)
	}

	select {
	case <-time.After(settleTime):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	idle, err := broker.Usage()
	return sample{toReady: milliseconds(broker.ReadyAfter), toMetadata: milliseconds(firstAnswer), idleRSS: mebibytes(idle.RSS)}, err
}
