package klamm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/embedded"
	"github.com/klamm/klamm/internal/metadata/zookeeper"
)

// The embedded store is in a lone broker's data folder, or beside those of the brokers that share it.
const storeFile, sharedStoreFile = "metadata.db", "cluster.db"

// openStore is the one place that knows which store a broker has.
func (b *broker) openStore(ctx context.Context) (metadata.Session, error) {
	if connect := config.ZooKeeper.Of(b.settings); connect != "" {
		client, err := auth.NewZooKeeperClient(b.settings, b.logger)
		if err != nil {
			return nil, err
		}
		session, err := zookeeper.Open(ctx, zookeeper.Options{
			Connect: connect, Logger: b.logger, Security: zookeeper.Security(client),
			SessionTimeout: config.ZooKeeperSession.Of(b.settings), ConnectTimeout: config.ZooKeeperConnect.Of(b.settings),
		})
		if err != nil {
			return nil, err
		}
		return session, nil
	}
	if shared := &b.cluster.store; shared.folder != "" {
		return shared.session()
	}
	store, err := embedded.Open(filepath.Join(config.DataDir.Of(b.settings), storeFile))
	if err != nil {
		return nil, err
	}
	b.closers = append(b.closers, store.Close)
	return store.Session(), nil
}

// sharedStore is the embedded store of several brokers. The first to need it opens it.
type sharedStore struct {
	folder string

	mu    sync.Mutex
	store *embedded.Store
}

func (s *sharedStore) session() (metadata.Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store == nil {
		if err := os.MkdirAll(s.folder, 0o755); err != nil {
			return nil, err
		}
		store, err := embedded.Open(filepath.Join(s.folder, sharedStoreFile))
		if err != nil {
			return nil, err
		}
		s.store = store
	}
	return s.store.Session(), nil
}

func (s *sharedStore) close() error {
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}

// wipe is for when no broker has a session.
func (s *sharedStore) wipe() error {
	err := s.close()
	s.store = nil
	return errors.Join(err, os.Remove(filepath.Join(s.folder, sharedStoreFile)))
}
