package wire

import (
	"context"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/klamm/klamm/internal/buffer"
)

const (
	// Frames up to usualFrameBytes share usualFramesBudget. Larger ones queue apart, so that they hold up no others.
	usualFrameBytes   = buffer.MaxPooled
	usualFramesBudget = 32 << 20
	// While there is a queue for that, frames up to smallFrameBytes pass it on a budget of their own.
	smallFrameBytes   = 64 << 10
	smallFramesBudget = 4 << 20

	// Decoding allocates up to decodeFactor times a body's size, if its array counts are inflated.
	decodeFactor = 100
	// A decode that may need more than decodeBudget queues with the huge frames, so that the two never add up.
	decodeBudget = 32 << 20
	// Decodes below freeDecodeBytes are too short and small to be worth counting.
	freeDecodeBytes = 1 << 20

	// Once a budget's takers have left collectBytes of garbage, it is collected before the next gets its turn.
	collectBytes = 32 << 20
)

// budgets bound the memory that all connections together spend on requests.
type budgets struct{ smallFrames, usualFrames, huge, decoding *budget }

func newBudgets(maxRequestBytes int) budgets {
	return budgets{newBudget(smallFramesBudget), newBudget(usualFramesBudget), newBudget(maxRequestBytes), newBudget(decodeBudget)}
}

func (b budgets) forFrame(size int) *budget {
	switch {
	case size <= smallFrameBytes && b.usualFrames.waiting.Load() > 0:
		return b.smallFrames
	case size <= usualFrameBytes:
		return b.usualFrames
	}
	return b.huge
}

// forDecode never picks the budget that the frame itself holds, which would be waiting for itself.
func (b budgets) forDecode(worst int, frame share) *budget {
	if worst <= decodeBudget || frame.budget == b.huge {
		return b.decoding
	}
	return b.huge
}

// budget is bytes that connections take in turn.
type budget struct {
	size    int
	bytes   *semaphore.Weighted
	waiting atomic.Int32
	garbage atomic.Int64
}

func newBudget(size int) *budget {
	return &budget{size: size, bytes: semaphore.NewWeighted(int64(size))}
}

// share is bytes taken from a budget. The zero value holds none.
type share struct {
	budget *budget
	size   int
}

// take waits for size bytes, or for the whole budget if that is less.
func (b *budget) take(ctx context.Context, size int) (share, error) {
	size = min(size, b.size)
	if !b.bytes.TryAcquire(int64(size)) {
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		if err := b.bytes.Acquire(ctx, int64(size)); err != nil {
			return share{}, err
		}
	}
	return share{b, size}, nil
}

// wanted reports whether another connection waits for this share's budget.
func (s share) wanted() bool { return s.budget != nil && s.budget.waiting.Load() > 0 }

func (s share) giveBack() {
	if s.budget != nil {
		s.budget.bytes.Release(int64(s.size))
	}
}

// discard is giveBack for memory that has become garbage, beside which the next taker would allocate.
func (s share) discard() {
	if s.budget != nil && s.budget.garbage.Add(int64(s.size)) >= collectBytes {
		s.budget.garbage.Store(0)
		debug.FreeOSMemory()
	}
	s.giveBack()
}
