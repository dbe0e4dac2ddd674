package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/fuzztest"
)

// FuzzFrames holds that a stream, however it is cut into writes, is served frame by frame up to the first that is
// wrong, and that the connection is then closed.
func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(heartbeat(1), produce(2, 10), produce(3, aheadBytes), heartbeat(4)), uint16(0))
	f.Add(slices.Concat(headed(1, "\xff\xff", "\x01\x09\x03abc"), headed(2, "\x00\x02me", "\x00"), heartbeat(3)[:20]), uint16(2))
	f.Add(slices.Concat(frame(1, &kmsg.SyncGroupRequest{GroupAssignment: make([]kmsg.SyncGroupRequestGroupAssignment, 3)}), frame(2, &kmsg.ProduceRequest{Version: 2})), uint16(9))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), uint16(100))
	f.Fuzz(func(t *testing.T, stream []byte, writeSize uint16) {
		synctest.Test(t, func(t *testing.T) {
			var served [][]byte
			r := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
				served = append(served, req.AppendTo([]byte(call.ClientID)))
				return answer(ctx, call, req)
			})
			c := r.dial()
			var answered []int32
			fuzztest.Within(t, uint64(4*r.limit+decodeFactor*len(stream)), func() {
				go func() {
					for part := range slices.Chunk(stream, int(writeSize)+1) {
						_, _ = c.Write(part)
					}
				}()
				began := time.Now()
				for id := range c.answers {
					answered = append(answered, id)
				}
				if took := time.Since(began); took > r.idle+time.Second {
					t.Errorf("the connection stayed open for %v", took)
				}
			})
			ids, requests := framesOf(stream, r.apis)
			if logged := r.logged(); strings.Contains(logged, "a bug") || !slices.Equal(answered, ids) || !slices.EqualFunc(served, requests, bytes.Equal) {
				t.Errorf("answered %v, want %v; served %.99q, want %.99q; logged %s", answered, ids, served, requests, logged)
			}
		})
	})
}

// framesOf reads a whole stream at once. It gives each request's client id and body.
func framesOf(stream []byte, apis map[kmsg.Key]*API) (ids []int32, requests [][]byte) {
	const headerBytes = 14
	for len(stream) >= headerBytes {
		size, api := int(binary.BigEndian.Uint32(stream)), apis[kmsg.Key(binary.BigEndian.Uint16(stream[4:]))]
		version, clientBytes := int16(binary.BigEndian.Uint16(stream[6:])), max(int(int16(binary.BigEndian.Uint16(stream[12:]))), 0)
		if api == nil || version < api.MinVersion || version > api.MaxVersion || size > api.MaxBytes || 4+size > len(stream) || headerBytes+clientBytes > 4+size {
			break
		}
		req, body, ok := api.Key.Request(), stream[headerBytes+clientBytes:4+size], true
		if req.SetVersion(version); req.IsFlexible() {
			body, ok = afterTags(body)
		}
		if !ok || req.ReadFrom(body) != nil {
			break
		}
		ids = append(ids, int32(binary.BigEndian.Uint32(stream[8:])))
		requests, stream = append(requests, req.AppendTo(slices.Clone(stream[headerBytes:][:clientBytes]))), stream[4+size:]
	}
	return ids, requests
}

func afterTags(data []byte) (_ []byte, ok bool) {
	ok = true
	next := func() int {
		n, width := binary.Uvarint(data)
		if ok = ok && 0 < width && width <= binary.MaxVarintLen32 && n < 1<<32; !ok {
			return 0
		}
		data = data[width:]
		return int(n)
	}
	for tags := next(); tags > 0 && ok; tags-- {
		next()
		size := next()
		if size > len(data) {
			return nil, false
		}
		data = data[size:]
	}
	return data, ok
}
