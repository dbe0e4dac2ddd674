//go:build compat && slow

package zookeeper

import (
	"slices"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/storetest"
	"github.com/klamm/klamm/internal/zktest"
)

func TestEnsembleLosesOneOfThreeServersUnnoticed(t *testing.T) {
	ensemble := zktest.Serve(t, 3)
	kill := func(s *zktest.Server) error { s.Kill(); return nil }
	for _, test := range []struct {
		name, mode string
		lose       func(*zktest.Server) error
	}{
		{"a follower is killed", "follower", kill},
		{"the leader is killed", "leader", kill},
		{"the leader is stopped", "leader", (*zktest.Server).Stop},
		{"a follower freezes", "follower", (*zktest.Server).Freeze},
		{"the leader freezes", "leader", (*zktest.Server).Freeze},
	} {
		passed := t.Run(test.name, func(t *testing.T) {
			victim := ensemble.Servers[slices.IndexFunc(ensemble.Servers, func(s *zktest.Server) bool { return s.Mode() == test.mode })]
			options := Options{Connect: ensemble.Connect() + newChroot()}
			writer, reader := openAt(t, options, victim, true), openAt(t, options, victim, false)
			storetest.Renew(t, writer, theRun)
			id := plain(t, writer).SessionID()

			const commits = 200
			lost, longest := make(chan error, 1), time.Duration(0)
			for revision := int64(1); revision <= commits; revision++ {
				began := time.Now()
				switch revision {
				case commits / 4:
					go func() { lost <- test.lose(victim) }()
				case commits / 2:
					must(t, <-lost)
				}
				must(t, writer.Commit(t.Context(), metadata.Commit{Revision: revision}))
				awaitRevision(t, reader, revision) // a sync alone can find the ensemble's leader behind the writer's server
				if read, err := reader.Since(t.Context(), revision-1); len(read) != 1 {
					t.Fatalf("after the news of revision %d, another server has %v (%v)", revision, read, err)
				}
				longest = max(longest, time.Since(began))
			}
			t.Logf("the longest commit and read took %v", longest)
			storetest.ExpectPresent(t, reader, theRun)
			if plain(t, writer).SessionID() != id {
				t.Error("the session is a new one")
			}
			victim.Kill()
			must(t, ensemble.Start())
		})
		if !passed {
			return // its victim is still down
		}
	}
}

// openAt opens sessions until one happens to be connected to a server, or to be not.
func openAt(t *testing.T, o Options, server *zktest.Server, at bool) *Session {
	for {
		s := openWith(t, o)
		if (plain(t, s).Server() == server.Addr) == at {
			return s
		}
		must(t, s.Close())
	}
}
