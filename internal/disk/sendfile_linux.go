package disk

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// sendDirect sends as much of prefix and the range as sendfile can, and returns how many bytes that was.
//
// Sendfile's errors do not say whether the file or the socket is at fault. So it just stops at one, and the copy
// that takes over meets the same error on the side where it belongs.
func (r Range) sendDirect(conn net.Conn, prefix []byte) (int, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok || r.length == 0 {
		return 0, nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	t := transfers.Get().(*transfer)
	t.source, t.prefix, t.sent = r, prefix, 0
	err = raw.Write(t.onWritable)
	sent := t.sent
	t.source, t.prefix = Range{}, nil
	transfers.Put(t)
	return sent, err
}

type transfer struct {
	source     Range
	prefix     []byte
	sent       int
	onWritable func(socket uintptr) bool // advance, bound once
}

var transfers = sync.Pool{New: func() any {
	t := new(transfer)
	t.onWritable = t.advance
	return t
}}

// advance returns false to be called again when the socket has room. It holds no descriptor in between, so that a
// slow client costs none.
func (t *transfer) advance(socket uintptr) (done bool) {
	for t.sent < len(t.prefix)+t.source.length {
		n, err := t.step(int(socket))
		t.sent += max(n, 0)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return true
}

func (t *transfer) step(socket int) (n int, err error) {
	if t.sent < len(t.prefix) {
		// MSG_MORE lets the prefix share a packet with the records.
		return unix.SendmsgN(socket, t.prefix[t.sent:], nil, nil, unix.MSG_MORE|unix.MSG_NOSIGNAL)
	}
	from := t.sent - len(t.prefix)
	err = t.source.handle.use(func(file File) (err error) {
		osFile, ok := file.(*os.File)
		if !ok {
			return errors.ErrUnsupported
		}
		position := t.source.position + int64(from)
		if n, err = unix.Sendfile(socket, int(osFile.Fd()), &position, t.source.length-from); n == 0 && err == nil {
			return io.EOF
		}
		return err
	})
	return n, err
}
