package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/klamm/klamm/internal/buffer"
)

const (
	// aheadBytes is the memory that a connection keeps for reading. Frames that fit need no other.
	// It has only firstBytes until a read fills those, as heartbeats do not.
	aheadBytes, firstBytes = 4 << 10, 256

	// Once a frame is older than stallGrace and others wait for its memory, each tick must bring minBytesPerTick.
	stallGrace      = time.Second
	tick            = 250 * time.Millisecond
	minBytesPerTick = 64 << 10
)

// reader cuts a connection's bytes into frames.
type reader struct {
	socket  net.Conn
	idle    time.Duration
	budgets budgets
	// beforeWait runs before anything that may block.
	beforeWait func() error

	space []byte
	ahead []byte // read and not yet taken

	// A frame too large for space lives here until release.
	large *buffer.Buffer
	share share
}

// peek returns the next size bytes, at most aheadBytes, without taking them.
func (r *reader) peek(size int) ([]byte, error) {
	for len(r.ahead) < size {
		if err := r.beforeWait(); err != nil {
			return nil, err
		}
		have := copy(r.space, r.ahead)
		_ = r.socket.SetReadDeadline(time.Now().Add(r.idle)) // a closed socket fails the read too
		n, err := r.socket.Read(r.space[have:])
		if r.ahead = r.space[:have+n]; len(r.ahead) == len(r.space) && len(r.space) < aheadBytes {
			r.space = make([]byte, aheadBytes) // for the next read
		}
		if err != nil && n == 0 {
			return nil, err
		}
	}
	return r.ahead[:size], nil
}

// take returns the next size bytes. They are valid until release.
func (r *reader) take(ctx context.Context, size int) ([]byte, error) {
	// Filling space first means that a frame which is only announced costs nothing.
	frame, err := r.peek(min(size, aheadBytes))
	if err != nil {
		return nil, truncated(len(r.ahead), size, err)
	}
	if size <= aheadBytes {
		r.ahead = r.ahead[size:]
		return frame, nil
	}

	if err := r.beforeWait(); err != nil {
		return nil, err
	}
	// The read that ends this frame brings the start of the next one too.
	room, began := size+aheadBytes, time.Now()
	if r.share, err = r.budgets.forFrame(room).take(ctx, buffer.Capacity(room)); err != nil {
		return nil, err
	}
	r.large = buffer.Map(room)
	have, err := r.fill(r.large.Bytes, copy(r.large.Bytes, frame), size, began)
	if err != nil {
		return nil, truncated(have, size, err)
	}
	r.ahead = r.space[:copy(r.space, r.large.Bytes[size:have])]
	return r.large.Bytes[:size], nil
}

// fill reads until into holds at least size bytes, and returns how many it holds.
func (r *reader) fill(into []byte, have, size int, began time.Time) (int, error) {
	for have < size {
		_ = r.socket.SetReadDeadline(time.Now().Add(tick))
		n, err := io.ReadAtLeast(r.socket, into[have:], size-have)
		if have += n; err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return have, err
		}
		if age := time.Since(began); err != nil && (age > r.idle || age > stallGrace && n < minBytesPerTick && r.share.wanted()) {
			return have, errors.New("the client stalled")
		}
	}
	return have, nil
}

// release ends the life of the frame that take returned.
func (r *reader) release() {
	if r.large == nil {
		return
	}
	garbage := r.large.LeavesGarbage()
	r.large.Release()
	if r.large = nil; garbage {
		r.share.discard()
	} else {
		r.share.giveBack()
	}
}

func truncated(have, size int, cause error) error {
	return faultf("truncated frame: %d of %d bytes came, then: %v", have, size, cause)
}
