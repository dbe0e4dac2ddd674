package klamm

import (
	"context"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// ensureTopic creates one of Config.Topics.
func (b *broker) ensureTopic(ctx context.Context, t Topic) error {
	create := func(ctx context.Context) error {
		return b.handlers.EnsureTopic(ctx, t.Name, t.Partitions, t.Replicas, t.Settings)
	}
	enough := func(image *metadata.Image) bool { return len(image.LiveBrokers()) >= t.Replicas }
	if image := b.member.Image(); enough(image) || image.Topic(t.Name) != nil {
		return create(ctx)
	}
	if config.ZooKeeper.Of(b.settings) == "" {
		b.logger.Warn("a topic gets fewer replicas than it asks for, as there are no more brokers",
			"topic", t.Name, "asked", t.Replicas, "replicas", len(b.cluster.nodes))
		t.Replicas = len(b.cluster.nodes)
		return create(ctx)
	}

	// The other brokers may be waiting for this one to be ready.
	b.logger.Info("a topic will be created when there are enough brokers", "topic", t.Name, "replicas", t.Replicas)
	ctx, cancel := context.WithCancel(context.Background())
	b.watchdog.Go(func() {
		<-b.member.Stopped()
		cancel()
	})
	b.watchdog.Go(func() {
		if b.member.Await(ctx, enough) != nil {
			return
		}
		if err := create(ctx); err != nil && ctx.Err() == nil {
			b.logger.Error("cannot create a topic", "topic", t.Name, "error", err)
		}
	})
	return nil
}
