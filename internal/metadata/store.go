package metadata

import (
	"context"
	"errors"
)

// Store keeps the documents that make up an image, and orders every change to them.
type Store interface {
	// Commit stores c durably, all or nothing. It returns ErrConflict unless c.Revision is the next revision.
	Commit(ctx context.Context, c Commit) error
	// Since returns what was committed after a revision, in order, up to at least the moment of the call.
	// A reader that is too far behind gets one Whole commit instead.
	Since(ctx context.Context, revision int64) ([]Commit, error)
	// Changed returns a channel that is closed once the store may be past a revision.
	Changed(revision int64) <-chan struct{}
}

// ErrConflict says that another commit came first.
var ErrConflict = errors.New("the metadata changed meanwhile")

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
