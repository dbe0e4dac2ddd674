package metadata

import (
	"context"
	"errors"
	"time"
)

// Store keeps the documents that make up an image, and orders every change to them.
type Store interface {
	// Commit stores c durably, all or nothing. It returns ErrConflict unless c.Revision is the next revision.
	// After any other error, c may have been stored, or may yet be.
	Commit(ctx context.Context, c Commit) error
	// Since returns what was committed after a revision, in order, up to the moment of the call. A commit by another
	// session just before it may be missing, since ZooKeeper's leader can apply it last; Changed then tells of it.
	// A reader that is too far behind gets one Whole commit instead. One that is ahead gets ErrReplaced.
	Since(ctx context.Context, revision int64) ([]Commit, error)
	// Changed returns a channel that is closed once the store may be past a revision.
	Changed(revision int64) <-chan struct{}
}

// Session is one broker's connection to a store, which also tells who else is connected. It is safe for concurrent
// use. A call fails rather than wait much longer than Timeout, and a later call tries again.
type Session interface {
	Store
	// Renew makes a run present, again if need be, with a write that leaves the revision alone. It returns a
	// revision that the store had reached no earlier than that write. The run then stays present until Close, or
	// for at least Timeout from the call.
	Renew(ctx context.Context, run Incarnation) (revision int64, err error)
	// Present returns the runs that are present at some moment after the call began, and a channel that is closed
	// once they may be others, as after a lost connection.
	Present(ctx context.Context) (runs []Incarnation, changed <-chan struct{}, err error)
	// Timeout is how long a run stays present when nothing is heard from it.
	Timeout() time.Duration
	// Close ends the session, and with it the presence of its run.
	Close() error
}

var (
	// ErrConflict says that another commit came first.
	ErrConflict = errors.New("the metadata changed meanwhile")
	// ErrReplaced says that the store no longer holds the history that was read from it.
	ErrReplaced = errors.New("the metadata store was wiped, or restored from an older copy")
)

// Commit is the documents that one revision wrote, sorted by path.
type Commit struct {
	Revision  int64
	Documents []Document
	// Whole marks every document of the store at that revision, and not only those that changed.
	Whole bool
}

// Document is JSON at a path. A nil Value deletes it.
type Document struct {
	Path  string
	Value []byte
}

// MaxCommitBytes bounds the paths and values of a commit, so that a store can write them twice, as documents and
// as a notice of the change, within 512 KiB.
const MaxCommitBytes = 250 << 10

// Size returns the bytes of the commit's paths and values.
func (c Commit) Size() int {
	size := 0
	for _, d := range c.Documents {
		size += len(d.Path) + len(d.Value)
	}
	return size
}
