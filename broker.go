package klamm

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/handlers"
	"github.com/klamm/klamm/internal/cluster"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/embedded"
	"github.com/klamm/klamm/internal/telemetry"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// storeFile is the embedded store, in the data folder.
const storeFile = "metadata.db"

// broker is one running broker. Its parts start from the disk upward, and stop in reverse.
type broker struct {
	id        int32
	settings  config.Values
	logger    *slog.Logger
	http      httpPort
	listeners []listener
	closers   []func() error
}

func startBroker(ctx context.Context, settings config.Values, http httpPort, logger *slog.Logger) (*broker, error) {
	b := &broker{id: config.NodeID.Of(settings), settings: settings, http: http, logger: logger}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

func (b *broker) start(ctx context.Context) error {
	// The ports come first, so that one in use stops the start before the disk is touched.
	if err := b.listen(); err != nil {
		return err
	}
	dir, member, err := b.openStorage(ctx)
	if err != nil {
		return err
	}

	replicas := replica.NewManager(replica.Options{BrokerID: b.id, Dir: dir, Settings: b.settings, Logger: b.logger})
	groups := group.New(group.Options{BrokerID: b.id, Replicas: replicas, Logger: b.logger, Config: groupConfig(b.settings)})
	b.onClose(groups.Close)
	b.onClose(member.Close)
	err = member.Join(ctx, b.registration(dir), func(delta metadata.Delta) {
		replicas.Apply(delta)
		groups.Apply(delta)
	})
	if err != nil {
		return err
	}
	if err := dir.DeleteStrays(); err != nil {
		b.logger.Error("cannot delete the logs of deleted topics", "error", err)
	}

	b.serve(handlers.New(handlers.Options{
		Cluster: member, Replicas: replicas, Dir: dir, Groups: groups, ProducerIDs: txn.NewProducerIDs(member.Commit),
		Settings: b.settings, Logger: b.logger,
	}), telemetry.Broker{Partitions: replicas.Stats, Topics: replicas.Traffic, Positions: groups.Positions, Cleaner: dir.CleanerStats})
	return nil
}

// openStorage opens the data folder and the metadata, and checks that they belong together.
func (b *broker) openStorage(ctx context.Context) (*log.Dir, *cluster.Member, error) {
	path := config.DataDir.Of(b.settings)
	dir, err := log.OpenDir(log.DirOptions{
		Path: path, Logger: b.logger,
		CheckpointInterval:     config.CheckpointInterval.Of(b.settings),
		ProducerExpiry:         config.ProducerExpiry.Of(b.settings),
		ProducerExpiryInterval: config.ProducerExpiryInterval.Of(b.settings),
		RetentionInterval:      config.RetentionInterval.Of(b.settings),
		CleanerBackoff:         config.CleanerBackoff.Of(b.settings),
		CleanerBytes:           config.CleanerBytes.Of(b.settings),
	})
	if err != nil {
		return nil, nil, err
	}
	b.closers = append(b.closers, dir.Close)

	store, err := embedded.Open(filepath.Join(path, storeFile))
	if err != nil {
		return nil, nil, err
	}
	b.closers = append(b.closers, store.Close)

	member, err := cluster.Open(ctx, store, b.logger)
	if err != nil {
		return nil, nil, err
	}
	image := member.Image()
	owner := log.Owner{ClusterID: image.Cluster.ID, StoreID: image.Cluster.StoreID, BrokerID: b.id, Revision: image.Revision}
	return dir, member, dir.Claim(owner)
}

func (b *broker) registration(dir *log.Dir) metadata.Broker {
	self := metadata.Broker{Incarnation: metadata.Incarnation{ID: b.id}, Directory: dir.ID(), Rack: config.Rack.Of(b.settings)}
	for _, l := range b.listeners {
		self.Endpoints = append(self.Endpoints, l.endpoint())
	}
	return self
}

func (b *broker) serve(h *handlers.Handlers, sources telemetry.Broker) {
	server := wire.NewServer(wire.Options{
		APIs: h.APIs(), Logger: b.logger, Hooks: b.measure(h.APIs(), sources),
		MaxRequestBytes: config.MaxRequestBytes.Of(b.settings), Idle: config.ConnectionIdle.Of(b.settings),
	})
	b.onClose(server.Close)
	for _, l := range b.listeners {
		for _, socket := range l.sockets {
			server.Serve(l.Name, socket)
		}
	}
}

func groupConfig(v config.Values) group.Config {
	return group.Config{
		MinSessionTimeout:      config.GroupMinSession.Of(v),
		MaxSessionTimeout:      config.GroupMaxSession.Of(v),
		InitialRebalanceDelay:  config.GroupInitialDelay.Of(v),
		MaxSize:                config.GroupMaxSize.Of(v),
		OffsetRetention:        config.OffsetRetention.Of(v),
		RetentionCheckInterval: config.OffsetRetentionInterval.Of(v),
		CommitTimeout:          config.OffsetCommitTimeout.Of(v),
		MaxMetadataBytes:       config.OffsetMetadataBytes.Of(v),
		MaxGroups:              config.MaxGroups.Of(v),
		MaxBytes:               config.MaxGroupBytes.Of(v),
	}
}

func (b *broker) onClose(stop func()) {
	b.closers = append(b.closers, func() error {
		stop()
		return nil
	})
}

func (b *broker) close() error {
	var errs []error
	for _, closer := range slices.Backward(b.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
