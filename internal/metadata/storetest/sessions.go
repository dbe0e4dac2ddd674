package storetest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// patience is how long a test waits for what takes moments on an idle machine.
const patience = time.Minute

// OpenSessions makes a new, empty store, and returns a way to open sessions with it.
type OpenSessions func(t *testing.T) (connect func() metadata.Session)

// RunSessions runs the suite for sessions.
func RunSessions(t *testing.T, open OpenSessions) {
	for name, test := range map[string]func(t *testing.T, a, b metadata.Session){
		"each builds on the other's commits":   eachBuildsOnTheOthersCommits,
		"racing sessions lose no update":       racingSessionsLoseNoUpdate,
		"renewing leaves the revision alone":   renewingLeavesTheRevisionAlone,
		"a run is present until its close":     runIsPresentUntilItsClose,
		"a run stays with who renewed it last": runStaysWithWhoRenewedItLast,
		"a closed session fails, and no other": closedSessionFailsAndNoOther,
	} {
		t.Run(name, func(t *testing.T) {
			connect := open(t)
			a, b := connect(), connect()
			defer a.Close()
			defer b.Close()
			test(t, a, b)
		})
	}
}

// Await waits until a channel is closed.
func Await(t testing.TB, c <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-c:
	case <-time.After(patience):
		t.Fatalf("waited %v for %s", patience, what)
	}
}

// AwaitPresent waits, as a broker would, until exactly these runs are present.
func AwaitPresent(t testing.TB, s metadata.Session, want ...metadata.Incarnation) {
	t.Helper()
	for {
		runs, changed := present(t, s)
		if sameRuns(runs, want) {
			return
		}
		Await(t, changed, fmt.Sprintf("the runs %v to become %v", runs, want))
	}
}

// ExpectPresent checks that exactly these runs are present, and returns the channel that tells of a change.
func ExpectPresent(t testing.TB, s metadata.Session, want ...metadata.Incarnation) <-chan struct{} {
	t.Helper()
	runs, changed := present(t, s)
	if !sameRuns(runs, want) {
		t.Fatalf("%v are present, want %v", runs, want)
	}
	return changed
}

func present(t testing.TB, s metadata.Session) ([]metadata.Incarnation, <-chan struct{}) {
	t.Helper()
	runs, changed, err := s.Present(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return runs, changed
}

func sameRuns(a, b []metadata.Incarnation) bool {
	return len(a) == len(b) && !slices.ContainsFunc(b, func(r metadata.Incarnation) bool { return !slices.Contains(a, r) })
}

// Renew renews a run, and returns the revision.
func Renew(t testing.TB, s metadata.Session, run metadata.Incarnation) int64 {
	t.Helper()
	revision, err := s.Renew(t.Context(), run)
	if err != nil {
		t.Fatal(err)
	}
	return revision
}

var run1, run2 = metadata.Incarnation{ID: 1, Epoch: 7}, metadata.Incarnation{ID: 2, Epoch: 1 << 40}

func eachBuildsOnTheOthersCommits(t *testing.T, a, b metadata.Session) {
	const topic, page = "brokers/topics/t", "brokers/topics/t/0"
	before := reader{}
	for i, documents := range [][]metadata.Document{
		{put(topic, "1"), put(page, "1")},
		{put(topic, "2"), put(page, "2")},
		{{Path: topic}, {Path: page}},
		{put(topic, "4"), put(page, "4")},
		{{Path: topic}, {Path: page}},
		{{Path: topic}, {Path: page}},
	} {
		c := metadata.Commit{Revision: int64(i + 1), Documents: documents}
		changed := b.Changed(before.revision)
		commit(t, a, c.Revision, documents...)
		Await(t, changed, "news of a commit")
		before.expectToReach(t, b, before.apply(c))
		before, a, b = before.apply(c), b, a
	}
}

func racingSessionsLoseNoUpdate(t *testing.T, a, b metadata.Session) {
	const each = 10
	var writers sync.WaitGroup
	for w, s := range []metadata.Session{a, b} {
		writers.Go(func() {
			for revision, done := int64(1), 0; done < each; revision++ {
				d := put(fmt.Sprintf("writers/%d/%d", w, done), "")
				if err := s.Commit(t.Context(), metadata.Commit{Revision: revision, Documents: []metadata.Document{d}}); err == nil {
					done++
				} else if !errors.Is(err, metadata.ErrConflict) {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	want := reader{2 * each, map[string][]byte{}}
	for i := range 2 * each {
		want.documents[fmt.Sprintf("writers/%d/%d", i/each, i%each)] = []byte(`""`)
	}
	reader{}.expectToReach(t, a, want)
}

func renewingLeavesTheRevisionAlone(t *testing.T, a, b metadata.Session) {
	for revision := int64(1); revision <= 3; revision++ {
		commit(t, b, revision, put("cluster", "c"))
		if got := Renew(t, a, run1); got != revision {
			t.Fatalf("renewed at revision %d, want %d", got, revision)
		}
	}
	changed := a.Changed(3)
	Renew(t, a, run1)
	select {
	case <-changed:
		t.Error("renewing woke those who wait for a commit")
	default:
	}
}

func runIsPresentUntilItsClose(t *testing.T, a, b metadata.Session) {
	changed := ExpectPresent(t, b)
	Renew(t, a, run1)
	Await(t, changed, "news of a run")
	Renew(t, b, run2)
	Renew(t, a, run1)
	changed = ExpectPresent(t, b, run1, run2)
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	Await(t, changed, "news of a close")
	ExpectPresent(t, b, run2)
}

func runStaysWithWhoRenewedItLast(t *testing.T, a, b metadata.Session) {
	Renew(t, a, run1)
	Renew(t, b, run1)
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	ExpectPresent(t, b, run1)
}

func closedSessionFailsAndNoOther(t *testing.T, a, b metadata.Session) {
	if err := errors.Join(a.Close(), a.Close()); err != nil {
		t.Fatal(err)
	}
	errs := map[string]error{"Commit": a.Commit(t.Context(), metadata.Commit{Revision: 1})}
	_, errs["Since"] = a.Since(t.Context(), 0)
	_, errs["Renew"] = a.Renew(t.Context(), run1)
	_, _, errs["Present"] = a.Present(t.Context())
	for call, err := range errs {
		if err == nil {
			t.Errorf("%s worked after Close", call)
		}
	}
	commit(t, b, 1, put("cluster", "c"))
	ExpectPresent(t, b)
}
