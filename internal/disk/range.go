package disk

import (
	"net"

	"github.com/klamm/klamm/internal/buffer"
)

const copyChunk = 256 << 10

// Range is part of a file. The zero value is empty.
//
// Its bytes stay readable until Release, even if the file's owner deletes it, and it has a descriptor only while it
// is being read. Copies share one hold: release exactly one of them.
type Range struct {
	handle   *Handle
	position int64
	length   int
}

// Range returns length bytes of the file from position.
func (h *Handle) Range(position int64, length int) Range {
	h.Hold()
	return Range{handle: h, position: position, length: length}
}

// Len returns the number of bytes.
func (r Range) Len() int { return r.length }

// Release ends the use of the range.
func (r Range) Release() {
	if r.handle != nil {
		r.handle.Release()
	}
}

// ReadInto copies the range into dst, which has its length.
func (r Range) ReadInto(dst []byte) error { return r.read(dst, 0) }

func (r Range) read(dst []byte, from int) error {
	if len(dst) == 0 {
		return nil
	}
	return r.report(from, r.handle.ReadAt(dst, r.position+int64(from)))
}

func (r Range) report(from int, err error) error {
	if err != nil && r.handle.unreadable != nil {
		r.handle.unreadable(r.position+int64(from), err)
	}
	return err
}

// Send writes prefix and then the range to conn, within its write deadline. On Linux the range goes to a
// *net.TCPConn straight from the page cache.
func (r Range) Send(conn net.Conn, prefix []byte) error {
	sent, err := r.sendDirect(conn, prefix)
	if err != nil {
		return err
	}
	if sent < len(prefix) {
		return r.copyTo(conn, prefix[sent:], 0)
	}
	return r.copyTo(conn, nil, sent-len(prefix))
}

// copyTo writes prefix, and the range from one of its bytes on, through memory.
func (r Range) copyTo(conn net.Conn, prefix []byte, from int) error {
	left := len(prefix) + r.length - from
	if left == 0 {
		return nil
	}
	buf := buffer.Get(min(left, copyChunk))
	defer buf.Release()
	for left > 0 {
		chunk := buf.Bytes[:min(left, len(buf.Bytes))]
		n := copy(chunk, prefix)
		if err := r.read(chunk[n:], from); err != nil {
			return err
		}
		if _, err := conn.Write(chunk); err != nil {
			return err
		}
		prefix, from, left = prefix[n:], from+len(chunk)-n, left-len(chunk)
	}
	return nil
}
