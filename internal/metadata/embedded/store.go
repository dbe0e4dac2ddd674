// Package embedded is the metadata store of a broker that runs alone: one bbolt file.
package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/klamm/klamm/internal/metadata"
)

// recentBytes bounds the commits kept in memory for readers that are a little behind.
const recentBytes = 1 << 20

var (
	documentsBucket = []byte("documents")
	stateBucket     = []byte("state")
	revisionKey     = []byte("revision")
)

// Store implements metadata.Store. Several brokers in one process may share it.
type Store struct {
	db *bolt.DB

	mu         sync.Mutex
	revision   int64
	recent     []metadata.Commit // consecutive, ending at revision
	recentSize int
	changed    chan struct{} // closed and replaced at each commit

	presence presence
}

// Open opens the store in a file, which it makes if there is none.
func Open(path string) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("opening the metadata store %s: %w", path, err)
	}
	s := &Store{db: db, changed: make(chan struct{})}
	return s, db.View(func(tx *bolt.Tx) error {
		if state := tx.Bucket(stateBucket); state != nil {
			s.revision = int64(binary.BigEndian.Uint64(state.Get(revisionKey)))
		}
		return nil
	})
}

// Close closes the file.
func (s *Store) Close() error { return s.db.Close() }

// Commit implements metadata.Store.
func (s *Store) Commit(_ context.Context, c metadata.Commit) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.Revision != s.revision+1 {
		return metadata.ErrConflict
	}
	if err := s.db.Update(func(tx *bolt.Tx) error { return write(tx, c) }); err != nil {
		return fmt.Errorf("writing the metadata store: %w", err)
	}
	s.revision = c.Revision
	s.recent = append(s.recent, c)
	for s.recentSize += c.Size(); s.recentSize > recentBytes; s.recent = s.recent[1:] {
		s.recentSize -= s.recent[0].Size()
	}
	close(s.changed)
	s.changed = make(chan struct{})
	return nil
}

func write(tx *bolt.Tx, c metadata.Commit) error {
	documents, err := tx.CreateBucketIfNotExists(documentsBucket)
	if err != nil {
		return err
	}
	for _, d := range c.Documents {
		if d.Value == nil {
			err = documents.Delete([]byte(d.Path))
		} else {
			err = documents.Put([]byte(d.Path), d.Value)
		}
		if err != nil {
			return err
		}
	}
	state, err := tx.CreateBucketIfNotExists(stateBucket)
	if err != nil {
		return err
	}
	return state.Put(revisionKey, binary.BigEndian.AppendUint64(nil, uint64(c.Revision)))
}

// Since implements metadata.Store.
func (s *Store) Since(_ context.Context, revision int64) ([]metadata.Commit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision > s.revision {
		return nil, metadata.ErrReplaced
	}
	if behind := s.revision - revision; behind <= int64(len(s.recent)) {
		return slices.Clone(s.recent[len(s.recent)-int(behind):]), nil
	}
	whole := metadata.Commit{Revision: s.revision, Whole: true}
	err := s.db.View(func(tx *bolt.Tx) error {
		return tx.Bucket(documentsBucket).ForEach(func(path, value []byte) error {
			whole.Documents = append(whole.Documents, metadata.Document{Path: string(path), Value: bytes.Clone(value)})
			return nil
		})
	})
	return []metadata.Commit{whole}, err
}

// Changed implements metadata.Store.
func (s *Store) Changed(revision int64) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision < s.revision {
		past := make(chan struct{})
		close(past)
		return past
	}
	return s.changed
}
