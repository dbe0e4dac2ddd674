package txn

import (
	"context"
	"sync"

	"github.com/klamm/klamm/internal/metadata"
)

// blockSize is how many producer ids one commit reserves.
const blockSize = 1000

// ProducerIDs hands out ids that no broker of the cluster ever hands out again. A block is committed before its
// first id is used, and what a restart leaves of it is never used.
type ProducerIDs struct {
	commit func(context.Context, metadata.Change) error

	mu        sync.Mutex
	next, end int64
}

// NewProducerIDs returns a source of ids that reserves its blocks through commit.
func NewProducerIDs(commit func(context.Context, metadata.Change) error) *ProducerIDs {
	return &ProducerIDs{commit: commit}
}

// Next returns a new id.
func (p *ProducerIDs) Next(ctx context.Context) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == p.end {
		var first int64
		err := p.commit(ctx, func(d *metadata.Draft) error {
			first = d.NextProducerID
			d.PutNextProducerID(first + blockSize)
			return nil
		})
		if err != nil {
			return 0, err
		}
		p.next, p.end = first, first+blockSize
	}
	p.next++
	return p.next - 1, nil
}
