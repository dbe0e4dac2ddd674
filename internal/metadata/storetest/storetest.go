// Package storetest is the test suite that every metadata store passes.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klamm/klamm/internal/metadata"
)

// Open returns a new, empty store, and a way to stop using it and open the same contents afresh.
type Open func(t *testing.T) (store metadata.Store, reopen func() metadata.Store)

// Run runs the suite.
func Run(t *testing.T, open Open) {
	for name, test := range map[string]func(*testing.T, metadata.Store, func() metadata.Store){
		"only the next revision commits":        onlyTheNextRevisionCommits,
		"one of many racing writers wins":       oneOfManyRacingWritersWins,
		"readers catch up from any revision":    readersCatchUpFromAnyRevision,
		"watchers hear of commits":              watchersHearOfCommits,
		"the largest commits survive reopening": largestCommitsSurviveReopening,
		"documents outlive their parents":       documentsOutliveTheirParents,
		"a reader that is ahead is told so":     readerThatIsAheadIsToldSo,
	} {
		t.Run(name, func(t *testing.T) {
			store, reopen := open(t)
			test(t, store, reopen)
		})
	}
}

func put(path, value string) metadata.Document {
	return metadata.Document{Path: path, Value: fmt.Appendf(nil, "%q", value)}
}

func commit(t *testing.T, s metadata.Store, revision int64, documents ...metadata.Document) {
	t.Helper()
	if err := s.Commit(t.Context(), metadata.Commit{Revision: revision, Documents: documents}); err != nil {
		t.Fatalf("committing revision %d: %v", revision, err)
	}
}

// reader is the documents as a broker would have them.
type reader struct {
	revision  int64
	documents map[string][]byte
}

func (r reader) apply(c metadata.Commit) reader {
	next := reader{c.Revision, map[string][]byte{}}
	if !c.Whole {
		maps.Copy(next.documents, r.documents)
	}
	for _, d := range c.Documents {
		if next.documents[d.Path] = d.Value; d.Value == nil {
			delete(next.documents, d.Path)
		}
	}
	return next
}

func (r reader) expectToReach(t *testing.T, s metadata.Store, want reader) {
	t.Helper()
	from := r.revision
	commits, err := s.Since(t.Context(), from)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range commits {
		if !c.Whole && c.Revision != r.revision+1 {
			t.Fatalf("revision %d came after %d", c.Revision, r.revision)
		}
		r = r.apply(c)
	}
	if r.revision != want.revision || !maps.EqualFunc(r.documents, want.documents, bytes.Equal) {
		t.Fatalf("from revision %d: reached %d with %.200q, want %d with %.200q", from, r.revision, r.documents, want.revision, want.documents)
	}
}

func onlyTheNextRevisionCommits(t *testing.T, s metadata.Store, _ func() metadata.Store) {
	first := put("cluster", "first")
	commit(t, s, 1, first)
	for _, revision := range []int64{1, 3} {
		err := s.Commit(t.Context(), metadata.Commit{Revision: revision, Documents: []metadata.Document{put("cluster", "other")}})
		if !errors.Is(err, metadata.ErrConflict) {
			t.Errorf("revision %d: got %v, want a conflict", revision, err)
		}
	}
	reader{}.expectToReach(t, s, reader{1, map[string][]byte{first.Path: first.Value}})
}

func oneOfManyRacingWritersWins(t *testing.T, s metadata.Store, _ func() metadata.Store) {
	var wins atomic.Int32
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			err := s.Commit(t.Context(), metadata.Commit{Revision: 1, Documents: []metadata.Document{put("cluster", fmt.Sprint(i))}})
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, metadata.ErrConflict) {
				t.Error(err)
			}
		})
	}
	if writers.Wait(); wins.Load() != 1 {
		t.Errorf("%d writers won", wins.Load())
	}
}

func readersCatchUpFromAnyRevision(t *testing.T, s metadata.Store, reopen func() metadata.Store) {
	history := []reader{{}}
	for i, documents := range [][]metadata.Document{
		{put("cluster", "c")},
		{put("brokers/topics/a", "1"), put("brokers/topics/a/0", "2")},
		{put("brokers/ids/1", "3"), put("brokers/topics/a/0", "4"), put("brokers/topics/b", "5")},
		{{Path: "brokers/topics/a"}, {Path: "brokers/topics/a/0"}, {Path: "brokers/topics/never-stored"}},
	} {
		commit(t, s, int64(i+1), documents...)
		history = append(history, history[i].apply(metadata.Commit{Revision: int64(i + 1), Documents: documents}))
	}
	for range 2 {
		for _, r := range history {
			r.expectToReach(t, s, history[len(history)-1])
		}
		s = reopen()
	}
}

func watchersHearOfCommits(t *testing.T, s metadata.Store, _ func() metadata.Store) {
	changed := s.Changed(0)
	commit(t, s, 1, put("cluster", "c"))
	<-changed
	<-s.Changed(0)
}

func largestCommitsSurviveReopening(t *testing.T, s metadata.Store, reopen func() metadata.Store) {
	want := reader{}
	for revision := int64(1); revision <= 8; revision++ {
		d := put(fmt.Sprint("brokers/topics/", revision), string(bytes.Repeat([]byte("x"), metadata.MaxCommitBytes-100)))
		commit(t, s, revision, d)
		want = want.apply(metadata.Commit{Revision: revision, Documents: []metadata.Document{d}})
	}
	reader{}.expectToReach(t, s, want)
	s = reopen()
	reader{}.expectToReach(t, s, want)
	commit(t, s, 9, put("cluster", "c"))
}

func documentsOutliveTheirParents(t *testing.T, s metadata.Store, reopen func() metadata.Store) {
	want := reader{}
	for i, documents := range [][]metadata.Document{
		{put("a/b/c", "before its parent")},
		{put("a/b", "parent"), put("a/b-2", "sibling"), put("a/b/d", "<&>")},
		{{Path: "a/b"}, {Path: "a/b/c"}},
		{put("a/b", "again"), {Path: "a/b/d"}, {Path: "a/b/e", Value: []byte(`{ "spaced": null }`)}},
		{{Path: "a/b/e"}},
		{{Path: "a/b"}, {Path: "a/b-2"}},
		{put("a/b/c", "again")},
		nil,
	} {
		commit(t, s, int64(i+1), documents...)
		want = want.apply(metadata.Commit{Revision: int64(i + 1), Documents: documents})
		s = reopen()
		reader{}.expectToReach(t, s, want)
	}
}

func readerThatIsAheadIsToldSo(t *testing.T, s metadata.Store, _ func() metadata.Store) {
	commit(t, s, 1, put("cluster", "c"))
	if _, err := s.Since(t.Context(), 2); !errors.Is(err, metadata.ErrReplaced) {
		t.Errorf("got %v, want ErrReplaced", err)
	}
}
