package embedded

import (
	"path/filepath"
	"testing"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/storetest"
)

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (metadata.Store, func() metadata.Store) {
		path := filepath.Join(t.TempDir(), "metadata.db")
		var store *Store
		open := func() metadata.Store {
			if store != nil {
				store.Close()
			}
			var err error
			if store, err = Open(path); err != nil {
				t.Fatal(err)
			}
			return store
		}
		t.Cleanup(func() { store.Close() })
		return open(), open
	})
}

func TestSessions(t *testing.T) {
	storetest.RunSessions(t, func(t *testing.T) func() metadata.Session {
		store, err := Open(filepath.Join(t.TempDir(), "metadata.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { store.Close() })
		return store.Session
	})
}
