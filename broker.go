package klamm

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/handlers"
	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/cluster"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/lograte"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
	"github.com/klamm/klamm/internal/telemetry"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

// broker is one run of a node. Its parts start from the disk upward, and stop in reverse.
type broker struct {
	*node
	listeners    []listener
	peerListener string
	dialer       peer.Dialer
	connections  *wire.ConnectionLimits
	member       *cluster.Member
	handlers     *handlers.Handlers

	closers []func() error
	crashed bool
}

func (b *broker) start(ctx context.Context) error {
	// The ports come first, so that one in use stops the start before the disk is touched.
	if err := b.listen(); err != nil {
		return err
	}
	if err := b.limitConnections(ctx); err != nil {
		return err
	}
	b.cluster.http.learn(b)
	dir, store, err := b.openStorage(ctx)
	if err != nil {
		return err
	}
	member := b.member
	if err := member.Register(ctx, b.registration(dir), dir.CleanEpoch()); err != nil {
		return err
	}
	dir.SetBrokerEpoch(member.Self().Epoch)

	parts, sources := b.assemble(dir, store)
	if err := parts.Replicas.Start(ctx); err != nil {
		return err
	}
	if err := dir.DeleteStrays(); err != nil {
		b.logger.Error("cannot delete the logs of deleted topics", "error", err)
	}
	if err := b.addFirstUsers(ctx); err != nil {
		return err
	}
	if err := member.Join(ctx); err != nil {
		return err
	}

	b.serve(parts, sources)
	b.onClose(func() {
		if !b.crashed {
			member.Leave()
		}
	})
	member.Spread(ctx) // so that a client who is told of this broker finds it known everywhere
	return nil
}

// assemble builds the layers above the log, and has them follow the metadata.
func (b *broker) assemble(dir *log.Dir, store metadata.Session) (local.Broker, telemetry.Broker) {
	member, id := b.member, b.member.Self().ID
	replicas := replica.NewManager(replica.Options{
		Self: member.Self(), Dir: dir, Settings: b.settings, Logger: b.logger, Dialer: b.dialer,
		Report: member.Report, Leased: member.Leased, LeaseTime: store.Timeout(),
	})
	b.onClose(replicas.Close)
	groups := group.New(group.Options{BrokerID: id, Replicas: replicas, Logger: lograte.Limit(b.logger, slog.LevelInfo), Config: groupConfig(b.settings)})
	b.onClose(groups.Close)
	peers := peer.NewClient(id, b.dialer, member.Image)
	b.onClose(peers.Close)
	producerIDs := txn.NewProducerIDs(member.Commit)
	transactions := txn.New(txn.Options{
		BrokerID: id, Replicas: replicas, ProducerIDs: producerIDs, WriteMarkers: peers.WriteMarkers,
		Logger: lograte.Limit(b.logger, slog.LevelWarn), Config: transactionConfig(b.settings),
	})
	b.onClose(transactions.Close)
	security := map[string]*auth.Listener{}
	for _, l := range b.listeners {
		security[l.Name] = l.security
	}
	b.handlers = handlers.New(handlers.Options{
		Cluster: member, Replicas: replicas, Dir: dir, Groups: groups, ProducerIDs: producerIDs, Transactions: transactions, Peers: peers,
		Listeners: security, Settings: b.settings, Logger: lograte.Limit(b.logger, slog.LevelWarn),
	})
	peers.Local = b.handlers.Local

	b.onClose(member.Close)
	member.Follow(func(delta metadata.Delta) {
		replicas.Apply(delta)
		groups.Apply(delta)
		transactions.Apply(delta)
	})
	return local.Broker{ID: id, Member: member, Replicas: replicas, Groups: groups}, telemetry.Broker{
		Image: member.Image, Partitions: replicas.Stats, Topics: replicas.Traffic, Events: replicas.Events,
		Positions: groups.Positions, Transactions: transactions.Stats, Cleaner: dir.CleanerStats,
	}
}

// openStorage opens the data folder and the metadata, and checks that they belong together.
func (b *broker) openStorage(ctx context.Context) (*log.Dir, metadata.Session, error) {
	dir, err := log.OpenDir(log.DirOptions{
		Path: config.DataDir.Of(b.settings), Logger: b.logger,
		CheckpointInterval:     config.CheckpointInterval.Of(b.settings),
		ProducerExpiry:         config.ProducerExpiry.Of(b.settings),
		ProducerExpiryInterval: config.ProducerExpiryInterval.Of(b.settings),
		MaxProducers:           config.MaxProducers.Of(b.settings),
		RetentionInterval:      config.RetentionInterval.Of(b.settings),
		CleanerBackoff:         config.CleanerBackoff.Of(b.settings),
		CleanerBytes:           config.CleanerBytes.Of(b.settings),
	})
	if err != nil {
		return nil, nil, err
	}
	b.closers = append(b.closers, func() error {
		if b.crashed {
			return dir.Abandon()
		}
		return dir.Close()
	})

	store, err := b.openStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	b.closers = append(b.closers, store.Close)
	if b.member, err = cluster.Open(ctx, store, b.settings, b.dialer, b.logger); err != nil {
		return nil, nil, err
	}
	image := b.member.Image()
	if id := config.ClusterID.Of(b.settings); id != "" && id != image.Cluster.ID {
		b.logger.Warn("the cluster exists, and keeps its id", "id", image.Cluster.ID, "ignored", id)
	}
	owner := log.Owner{ClusterID: image.Cluster.ID, StoreID: image.Cluster.StoreID, BrokerID: int32(b.id), Revision: image.Revision}
	return dir, store, dir.Claim(owner)
}

func (b *broker) registration(dir *log.Dir) metadata.Broker {
	self := metadata.Broker{
		Incarnation: metadata.Incarnation{ID: int32(b.id)}, Directory: dir.ID(), Rack: config.Rack.Of(b.settings), PeerListener: b.peerListener,
		MinISR: config.MinInSyncReplicas.Of(b.settings), Unclean: config.UncleanElection.Of(b.settings),
	}
	for _, l := range b.listeners {
		self.Endpoints = append(self.Endpoints, l.endpoint())
	}
	return self
}

func (b *broker) serve(parts local.Broker, sources telemetry.Broker) {
	apis := b.handlers.APIs()
	b.observe(apis, parts)
	server := wire.NewServer(wire.Options{
		APIs: apis, Logger: lograte.Limit(b.logger, slog.LevelWarn), Hooks: b.measure(apis, sources), Connections: b.connections,
		MaxRequestBytes: config.MaxRequestBytes.Of(b.settings), Idle: config.ConnectionIdle.Of(b.settings),
	})
	b.onClose(server.Close)
	for _, l := range b.listeners {
		for _, socket := range l.sockets {
			server.Serve(l.demands(b.settings), socket)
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
		Settings:               v,
		MaxGroups:              config.MaxGroups.Of(v),
		MaxBytes:               config.MaxGroupBytes.Of(v),
	}
}

func transactionConfig(v config.Values) txn.Config {
	return txn.Config{
		MaxTimeout:    config.MaxTransactionTimeout.Of(v),
		Expiry:        config.TransactionalIDExpiry.Of(v),
		CheckInterval: config.TransactionCheck.Of(v),
		MaxBytes:      config.MaxTransactionBytes.Of(v),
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

func (b *broker) crash() error {
	b.crashed = true
	return b.close()
}
