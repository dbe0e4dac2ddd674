package wire

import (
	"encoding/binary"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/buffer"
	"github.com/klamm/klamm/internal/disk"
)

const (
	// Records of sendfileBytes or more go from the page cache to the socket. For less, a copy is cheaper.
	sendfileBytes = 16 << 10
	// flushBytes is how much output is gathered before it is written in any case.
	flushBytes = 256 << 10
	// A send that takes slowSend has probably read the disk, and so may the next waryRequests.
	slowSend, waryRequests = 2 * time.Millisecond, 100
	// A Fetch response takes up to structFactor times the bytes of its encoding without the records.
	structFactor = 5
)

// writer gathers responses, so that several share a write. It holds memory only while it holds output.
type writer struct {
	socket net.Conn
	idle   time.Duration
	out    *buffer.Buffer
	wary   atomic.Int32 // for how many more requests the disk may be slow

	unread holding
	held   int64  // of unread
	beside int    // the memory that the response being written keeps, apart from out
	turn   func() // ends that of a bulky response; nil without one
}

// beforeSend comes before anything that waits for the client.
func (w *writer) beforeSend(now time.Time) {
	w.unread.giveBack(w.held)
	w.held = w.unread.take(cap(w.out.Bytes) + w.beside)
	w.endTurn()
	_ = w.socket.SetWriteDeadline(now.Add(w.idle)) // a closed socket fails the write too
}

func (w *writer) endTurn() {
	if w.turn != nil {
		w.turn()
		w.turn = nil
	}
}

// spareOthers comes before each request. The thread that has waited for the network runs what it finds itself, and if
// it then blocks on the disk, Go leaves the network unwatched for 10 ms. Yielding wakes another thread for that.
func (w *writer) spareOthers() {
	if w.wary.Load() > 0 {
		w.wary.Add(-1)
		runtime.Gosched()
	}
}

func (w *writer) pending() []byte {
	if w.out == nil {
		w.out = buffer.Get(0)
	}
	return w.out.Bytes
}

// write adds a reply's response to the output, and releases its records.
func (w *writer) write(correlationID int32, reply Reply) error {
	defer reply.release()
	if reply.Hangup != nil {
		if reply.Response != nil {
			_, _ = w.write(correlationID, Reply{Response: reply.Response}), w.flush() // it closes in any case
		}
		return fault{reply.Hangup}
	}
	if reply.Response == nil {
		return nil
	}
	if len(reply.Records) > 0 {
		return w.writeWithRecords(correlationID, reply)
	}
	start := len(w.pending())
	out := appendHeader(w.out.Bytes, correlationID, reply.Response, 0)
	if w.turn != nil {
		out = appendBulky(out, reply.Response)
	} else {
		out = reply.Response.AppendTo(out)
	}
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-sizeBytes))
	w.out.Bytes = out
	return nil
}

// writeToken adds a frame that has no header.
func (w *writer) writeToken(token []byte) {
	out := kbin.AppendBytes(w.pending(), token)
	w.out.Bytes = out
}

// appendBulky grows out once. Growing it field by field would leave four times a large response as garbage.
func appendBulky(out []byte, resp kmsg.Response) []byte {
	draft := buffer.Draft()
	defer draft.Release()
	draft.Bytes = resp.AppendTo(draft.Bytes)
	return append(out, draft.Bytes...)
}

func appendHeader(out []byte, correlationID int32, resp kmsg.Response, bodyBytes int) []byte {
	// A client reads ApiVersions before it knows which header to expect, so that one never has tags.
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		return append(kbin.AppendInt32(kbin.AppendInt32(out, int32(5+bodyBytes)), correlationID), 0)
	}
	return kbin.AppendInt32(kbin.AppendInt32(out, int32(4+bodyBytes)), correlationID)
}

// writeWithRecords splices records into a response. Encoded once with those fields null and once with them empty,
// it differs exactly where their lengths go.
func (w *writer) writeWithRecords(correlationID int32, reply Reply) error {
	flexible := reply.Response.IsFlexible()
	lengthBytes := 4
	if flexible {
		lengthBytes = 1
	}
	withNull := encodeWith(reply, nil, 0)
	withEmpty := encodeWith(reply, []byte{}, len(withNull.Bytes))
	defer withNull.Release()
	defer withEmpty.Release()
	null, empty := withNull.Bytes, withEmpty.Bytes
	w.beside = cap(null) + cap(empty) + structFactor*len(empty)
	defer func() { w.beside = 0 }()

	size := len(empty)
	for _, records := range reply.Records {
		size += records.From.Len()
		if flexible {
			size += kbin.UvarintLen(uint32(records.From.Len()+1)) - lengthBytes
		}
	}
	out := appendHeader(w.pending(), correlationID, reply.Response, size)
	for _, records := range reply.Records {
		at := 0
		for null[at] == empty[at] {
			at++
		}
		if out = append(out, empty[:at]...); flexible {
			w.out.Bytes = kbin.AppendUvarint(out, uint32(records.From.Len()+1))
		} else {
			w.out.Bytes = kbin.AppendInt32(out, int32(records.From.Len()))
		}
		if err := w.writeRange(records.From); err != nil {
			return err
		}
		out, null, empty = w.pending(), null[at+lengthBytes:], empty[at+lengthBytes:]
	}
	out = append(out, empty...)
	w.out.Bytes = out
	return nil
}

func encodeWith(reply Reply, value []byte, size int) *buffer.Buffer {
	for _, records := range reply.Records {
		*records.Field = value
	}
	encoded := buffer.Get(size)
	encoded.Bytes = reply.Response.AppendTo(encoded.Bytes[:0])
	return encoded
}

func (w *writer) writeRange(records disk.Range) error {
	out := w.out.Bytes
	if records.Len() >= sendfileBytes || w.unread.of.crowded() { // a copy would stay in memory until it is read
		w.out.Bytes = out[:0]
		began := time.Now()
		w.beforeSend(began)
		err := records.Send(w.socket, out)
		if time.Since(began) > slowSend {
			w.wary.Store(waryRequests)
		}
		return err
	}
	have, size := len(out), len(out)+records.Len()
	if size > cap(out) { // from the pool, or each wide Fetch would leave several times its size as garbage
		larger := buffer.Get(size)
		larger.Bytes = append(larger.Bytes[:0], out...)
		w.out.Release()
		w.out = larger
	}
	grown := w.out.Bytes[:size]
	if err := records.ReadInto(grown[have:]); err != nil {
		return faultf("reading records: %w", err)
	}
	w.out.Bytes = grown
	return w.flushIfLarge()
}

func (w *writer) flushIfLarge() error {
	if w.out == nil || len(w.out.Bytes) < flushBytes {
		return nil
	}
	return w.flush()
}

// flush writes in parts, so that a client which reads slowly can be told from one that does not read.
func (w *writer) flush() (err error) {
	if w.out == nil {
		return nil
	}
	for left := w.out.Bytes; len(left) > 0 && err == nil; {
		var n int
		w.beforeSend(time.Now())
		n, err = w.socket.Write(left[:min(len(left), 2*flushBytes)])
		left = left[n:]
	}
	w.unread.giveBack(w.held)
	w.held = 0
	w.out.Release()
	w.out = nil
	return err
}
