//go:build compat

package zookeeper

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/metadata/storetest"
	"github.com/klamm/klamm/internal/zktest"
)

func TestStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) (metadata.Store, func() metadata.Store) {
		connect := shared + newChroot()
		s := open(t, connect)
		return s, func() metadata.Store {
			pruneAll(t, s) // so that the documents are read, and not only the notices
			must(t, s.Close())
			s = open(t, connect)
			return s
		}
	})
}

func TestSessions(t *testing.T) {
	t.Parallel()
	storetest.RunSessions(t, func(t *testing.T) func() metadata.Session {
		connect := shared + newChroot()
		return func() metadata.Session { return open(t, connect) }
	})
}

func TestChrootsAreMadeAndKeptApart(t *testing.T) {
	t.Parallel()
	top := newChroot()
	for _, chroot := range []string{top + "/deep/down", top + "/deep", ""} {
		s := open(t, shared+chroot)
		commit(t, s, 1, put("cluster", chroot))
		if data, _, err := plain(t, s).Get(chroot + "/klamm/cluster"); string(data) != `"`+chroot+`"` {
			t.Errorf("below %q: got %s and %v", chroot, data, err)
		}
	}
}

func TestZnodesAreReadableAndKafkasAreUntouched(t *testing.T) {
	t.Parallel()
	chroot, operator := newChroot(), plain(t, open(t, shared+newChroot()))
	_, err := operator.Multi(create(chroot, ""), create(chroot+"/controller", "Kafka's"), create(chroot+"/brokers", ""),
		create(chroot+"/brokers/topics", ""), create(chroot+"/brokers/topics/gone", "Kafka's"))
	must(t, err)
	want := znodes(t, operator, chroot)

	s := open(t, shared+chroot)
	commit(t, s, 1, put("brokers/topics/gone", "g"), put("brokers/topics/gone/0", "g0"), put("brokers/topics/t", "t"), put("brokers/topics/t/0", "t0"))
	first, _ := s.history.last()
	commit(t, s, 2, metadata.Document{Path: "brokers/topics/gone"}, metadata.Document{Path: "brokers/topics/gone/0"}, put("controller", "c"))
	second, _ := s.history.last()
	pruneAll(t, s)
	storetest.Renew(t, s, theRun)
	for path, data := range map[string]string{
		"": "", "/brokers": "", "/brokers/topics": "", "/live": "", "/live/1.5": "", "/notices": "",
		"/brokers/topics/t":   `"t"`,
		"/brokers/topics/t/0": `"t0"`,
		"/controller":         `"c"`,
		"/revision":           fmt.Sprintf(`{"store":%q,"revision":2,"token":%q}`, second.Store, second.Token),
		"/notices/000000000002": fmt.Sprintf(`{"revision":2,"token":%q,"previous":%q,"documents":[{"path":"brokers/topics/gone"},`+
			`{"path":"brokers/topics/gone/0"},{"path":"controller","value":"c"}]}`, second.Token, first.Token),
	} {
		want[chroot+"/klamm"+path] = data
	}
	if got := znodes(t, plain(t, s), chroot); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestForeignZnodesAreNotTakenForAStore(t *testing.T) {
	t.Parallel()
	chroot := newChroot()
	_, err := plain(t, open(t, shared+newChroot())).Multi(create(chroot, ""), create(chroot+"/klamm", ""), create(chroot+"/klamm/cluster", "{}"))
	must(t, err)
	if _, err := Open(t.Context(), Options{Connect: shared + chroot}); err == nil || !strings.Contains(err.Error(), "another chroot") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestDocumentsThatCannotBeStoredAreRefused(t *testing.T) {
	t.Parallel()
	s := open(t, shared+newChroot())
	for want, d := range map[string]metadata.Document{
		`path "live/1.1"`: put("live/1.1", ""),
		`path "a/.."`:     put("a/..", ""),
		"not JSON":        {Path: "a", Value: []byte{}},
		"the limit is":    put("a", strings.Repeat("x", maxRequestBytes)),
	} {
		if err := s.Commit(t.Context(), metadata.Commit{Revision: 1, Documents: []metadata.Document{d}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	commit(t, s, 1, put("a", ""))
}

func TestLargestCommitsFitInARequest(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 50, 600} {
		proxy := zktest.NewProxy(t, shared)
		s := open(t, proxy.Addr+newChroot())
		noise, c := rand.NewChaCha8([32]byte{}), metadata.Commit{Revision: 1}
		for i := range count {
			path, raw := fmt.Sprintf("brokers/topics/%03d", i), make([]byte, metadata.MaxCommitBytes/count)
			_, _ = noise.Read(raw)
			c.Documents = append(c.Documents, put(path, base64.StdEncoding.EncodeToString(raw)[:len(raw)-len(path)-2]))
		}
		must(t, s.Commit(t.Context(), c))
		if size := proxy.LargestRequest(); size < metadata.MaxCommitBytes || size > 512<<10 {
			t.Errorf("%d documents of %d bytes in all took a request of %d", count, c.Size(), size)
		}
		if got, err := s.Since(t.Context(), 0); !reflect.DeepEqual(got, []metadata.Commit{c}) {
			t.Errorf("%d documents came back changed (%v)", count, err)
		}
	}
}

func TestWritersPruneWhatIsPastALimit(t *testing.T) {
	t.Parallel()
	s := open(t, shared+newChroot())
	const size = metadata.MaxCommitBytes - 100
	large := put("large", strings.Repeat("x", size))
	for revision := range int64((keptBytes + 2*pruneAfterBytes) / size) {
		commit(t, s, revision+1, large)
	}
	eventually(t, "the first notice is gone", func() bool {
		exists, _, err := plain(t, s).Exists(s.noticePath(1))
		return err == nil && !exists
	})
}

// Each commit moves a topic and a counter, so a torn load would not be the state at any revision.
func TestFullLoadIsOfOneRevisionUnderConcurrentCommits(t *testing.T) {
	t.Parallel()
	const topics = 100
	topic := func(n int64, value []byte) []metadata.Document {
		path := fmt.Sprintf("brokers/topics/%06d", n)
		return []metadata.Document{{Path: path, Value: value}, {Path: path + "/0", Value: value}}
	}
	stateAt := func(revision int64) (documents []metadata.Document) {
		for n := revision; n < revision+topics; n++ {
			documents = append(documents, topic(n, encode(n))...)
		}
		return append(documents, metadata.Document{Path: "counter", Value: encode(revision)})
	}
	stepTo := func(revision int64) metadata.Commit {
		added := revision + topics - 1
		return metadata.Commit{Revision: revision, Documents: slices.Concat(topic(revision-1, nil), topic(added, encode(added)), stateAt(revision)[2*topics:])}
	}
	connect := shared + newChroot()
	writer, reader := open(t, connect), open(t, connect)
	commit(t, writer, 1, stateAt(1)...)
	must(t, writer.Commit(t.Context(), stepTo(2)))
	pruneAll(t, writer)

	var writing sync.WaitGroup
	defer writing.Wait()
	defer writer.Close()
	writing.Go(func() {
		for revision := int64(3); writer.Commit(t.Context(), stepTo(revision)) == nil; {
			revision++
		}
	})
	for overtaken, loads := 0, 0; overtaken < 5; loads++ {
		if loads == 1000 {
			t.Fatal("no commits came during the loads")
		}
		before, err := reader.head(plain(t, reader), true)
		must(t, err)
		commits, err := reader.Since(t.Context(), 0)
		must(t, err)
		revision := commits[0].Revision
		if want := []metadata.Commit{{Revision: revision, Documents: stateAt(revision), Whole: true}}; !reflect.DeepEqual(commits, want) {
			t.Fatalf("got  %v\nwant %v", commits, want)
		}
		if revision > before.Revision+1 {
			overtaken++
		}
	}
}

func expectReplaced(t *testing.T, s *Session, revision int64) {
	t.Helper()
	errs := map[string]error{}
	_, errs["Since"] = s.Since(t.Context(), revision)
	errs["Commit"] = s.Commit(t.Context(), metadata.Commit{Revision: revision + 1})
	_, errs["Renew"] = s.Renew(t.Context(), theRun)
	_, _, errs["Present"] = s.Present(t.Context())
	for call, err := range errs {
		if !errors.Is(err, metadata.ErrReplaced) {
			t.Errorf("%s: got %v, want ErrReplaced", call, err)
		}
	}
	storetest.Await(t, s.Changed(revision), "news of the replacement")
}

// restore puts back, in one step, znodes that were read before. With none it deletes the store.
func restore(t *testing.T, s *Session, backup map[string]string) {
	t.Helper()
	var ops []any
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(znodes(t, plain(t, s), s.root)))) {
		ops = append(ops, &zk.DeleteRequest{Path: path, Version: -1})
	}
	for _, path := range slices.Sorted(maps.Keys(backup)) {
		ops = append(ops, create(path, backup[path]))
	}
	_, err := plain(t, s).Multi(ops...)
	must(t, err)
}

func TestDeletingTheStoreWakesItsWatchers(t *testing.T) {
	t.Parallel()
	connect := shared + newChroot()
	s := open(t, connect)
	commit(t, s, 1, put("cluster", "c"))
	changed := s.Changed(1)
	restore(t, open(t, connect), nil)
	storetest.Await(t, changed, "news of the deletion")
	expectReplaced(t, s, 1)
}

func TestStoreReplacedWhileAwayIsFoundOut(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"wiped", "restored"} {
		for reached := int64(1); reached <= 3; reached++ {
			t.Run(fmt.Sprintf("%s at revision 2 and now at %d", how, reached), func(t *testing.T) {
				chroot, proxy := newChroot(), zktest.NewProxy(t, shared)
				s, operator := open(t, proxy.Addr+chroot), open(t, shared+chroot)
				commit(t, s, 1, put("cluster", "old"))
				backup, next := znodes(t, plain(t, s), s.root), int64(2)
				if how == "wiped" {
					backup, next = nil, 1
				}
				commit(t, s, 2, put("cluster", "old"))
				proxy.Block()
				restore(t, operator, backup)
				successor := open(t, shared+chroot)
				for ; next <= reached; next++ {
					commit(t, successor, next, put("cluster", "new"))
				}
				proxy.Heal()
				expectReplaced(t, s, 2)
				storetest.ExpectPresent(t, successor)
			})
		}
	}
}
