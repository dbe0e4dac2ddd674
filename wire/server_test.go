package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type serveFunc = func(context.Context, *Call, kmsg.Request) Reply

// rig is a server on in-memory connections. Heartbeat stands for an ordinary API and Produce for a pipelined one.
type rig struct {
	*Server
	t   *testing.T
	mu  sync.Mutex
	log bytes.Buffer
}

func newRig(t *testing.T, serve serveFunc) *rig {
	r := &rig{t: t}
	r.Server = NewServer(Options{
		Logger: slog.New(slog.NewTextHandler(r, nil)), MaxRequestBytes: 8 << 20, Idle: time.Minute,
		APIs: []API{
			{Key: kmsg.Heartbeat, MaxVersion: 4, MaxBytes: 1000, Serve: serve},
			{Key: kmsg.SyncGroup, MaxBytes: 8 << 20, Serve: serve},
			{Key: kmsg.Produce, MinVersion: 3, MaxVersion: 9, MaxBytes: 8 << 20, Serve: serve, Pipelined: true,
				Inspect: func(kmsg.Request, []byte) error { return nil }},
		},
	})
	t.Cleanup(r.Close)
	return r
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged() string {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

type client struct {
	net.Conn
	answers chan int32 // correlation ids; closed with the connection
}

func (r *rig) dial() client {
	near, far := net.Pipe()
	r.accept(&Listener{Name: "PLAINTEXT"}, far)
	c := client{near, make(chan int32, 1000)}
	go func() {
		defer close(c.answers)
		for size := uint32(0); binary.Read(near, binary.BigEndian, &size) == nil; {
			frame := make([]byte, size)
			if _, err := io.ReadFull(near, frame); err == nil {
				c.answers <- int32(binary.BigEndian.Uint32(frame))
			}
		}
	}()
	return c
}

func (c client) send(frames ...[]byte) { go func() { _, _ = c.Write(bytes.Join(frames, nil)) }() }

func (c client) expect(t *testing.T, want ...int32) {
	t.Helper()
	synctest.Wait()
	if len(c.answers) != len(want) {
		t.Fatalf("got %d answers, want %v", len(c.answers), want)
	}
	for _, id := range want {
		if got := <-c.answers; got != id {
			t.Fatalf("got answer %d, want %v", got, want)
		}
	}
}

func frame(id int32, req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, req, id)
}

func heartbeat(id int32) []byte { return frame(id, &kmsg.HeartbeatRequest{Version: 4, Generation: id}) }

func produce(id int32, size int) []byte {
	return frame(id, &kmsg.ProduceRequest{Version: 9, TimeoutMillis: id, Topics: []kmsg.ProduceRequestTopic{
		{Partitions: []kmsg.ProduceRequestTopicPartition{{Records: bytes.Repeat([]byte{byte(id)}, size)}}},
	}})
}

func answer(_ context.Context, _ *Call, req kmsg.Request) Reply {
	return Reply{Response: req.ResponseKind()}
}

// gates holds back the reply to each request that has a gate, and records which requests have started.
type gates struct {
	open    map[int32]chan struct{}
	started chan int32
}

func newGates(ids ...int32) gates {
	g := gates{map[int32]chan struct{}{}, make(chan int32, 100)}
	for _, id := range ids {
		g.open[id] = make(chan struct{})
	}
	return g
}

func (g gates) serve(ctx context.Context, call *Call, req kmsg.Request) Reply {
	var id int32
	if p, ok := req.(*kmsg.ProduceRequest); ok {
		id = p.TimeoutMillis
	} else {
		id = req.(*kmsg.HeartbeatRequest).Generation
	}
	if g.started <- id; g.open[id] == nil {
		return answer(ctx, call, req)
	}
	return Reply{Later: func(ctx context.Context) Reply {
		select {
		case <-g.open[id]:
		case <-ctx.Done():
			g.started <- -id
		}
		return answer(ctx, call, req)
	}}
}

func TestOnlyPipelinedRequestsStartEarlyAndAllAnswerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGates(1, 2, 4)
		c := newRig(t, g.serve).dial()
		expectStarted := func(want int) {
			t.Helper()
			if len(g.started) != want {
				t.Fatalf("%d requests have started, want %d", len(g.started), want)
			}
		}
		c.send(produce(1, 10), produce(2, 50_000), produce(3, 10), heartbeat(4), produce(5, 10))
		c.expect(t)
		expectStarted(3)
		close(g.open[2])
		c.expect(t)
		close(g.open[1])
		c.expect(t, 1, 2, 3)
		expectStarted(4)
		close(g.open[4])
		c.expect(t, 4, 5)
	})
}

func TestWaitEndsWhenTheClientLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGates(7)
		r := newRig(t, g.serve)
		c := r.dial()
		c.send(heartbeat(7))
		<-g.started
		began := time.Now()
		c.Close()
		if <-g.started != -7 || time.Since(began) > 0 || r.logged() != "" {
			t.Errorf("it took %v, and logged %q", time.Since(began), r.logged())
		}
	})
}

func TestFramesOfEverySizeArriveWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
			p := req.(*kmsg.ProduceRequest)
			if records := p.Topics[0].Partitions[0].Records; bytes.Count(records, []byte{byte(p.TimeoutMillis)}) != len(records) {
				t.Errorf("request %d holds another's bytes", p.TimeoutMillis)
			}
			return answer(ctx, call, req)
		}).dial()
		var frames [][]byte
		var ids []int32
		for size := aheadBytes - 60; size < aheadBytes; size++ {
			for _, n := range []int{size, 1, 3 * size} {
				ids = append(ids, int32(len(ids)))
				frames = append(frames, produce(ids[len(ids)-1], n))
			}
		}
		c.send(append(frames, produce(999, 5<<20))...)
		c.expect(t, append(ids, 999)...)
	})
}

func TestBadFrameClosesItsConnectionWithOneLine(t *testing.T) {
	resized := func(frame []byte, size int) []byte {
		binary.BigEndian.PutUint32(frame, uint32(size))
		return frame[:min(len(frame), sizeBytes+max(size, 0))]
	}
	for want, input := range map[string][]byte{
		"speaks TLS":                           {0x16, 3, 1, 2, 0},
		"speaks HTTP":                          []byte("GET / HTTP/1.1\r\n"),
		"invalid frame size -5":                resized(heartbeat(1), -5),
		"invalid frame size 9000000":           resized(heartbeat(1), 9_000_000),
		"Heartbeat request of 2000 bytes":      resized(heartbeat(1), 2000),
		"malformed Heartbeat v4":               resized(heartbeat(1), 13),
		"truncated frame":                      heartbeat(1)[:15],
		"unsupported API key 3 (Metadata)":     frame(1, &kmsg.MetadataRequest{}),
		"unsupported version 2 of Produce":     frame(1, &kmsg.ProduceRequest{Version: 2}),
		"a bug in Klamm: the handler panicked": heartbeat(13),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
				if req.(*kmsg.HeartbeatRequest).Generation == 13 {
					panic("the handler panicked")
				}
				return answer(ctx, call, req)
			})
			c := r.dial()
			c.send(input)
			if _, open := <-c.answers; open || strings.Count(r.logged(), "\n") != 1 || !strings.Contains(r.logged(), want) {
				t.Errorf("want a closed connection and %q, got %q", want, r.logged())
			}
			other := r.dial()
			other.send(heartbeat(1))
			other.expect(t, 1)
		})
	}
}

func TestStalledFrameGivesWayOnlyWhenItsMemoryIsWanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answer)
		r.dial().send(produce(1, 7<<20)[:10_000])
		time.Sleep(30 * time.Second)
		if r.logged() != "" {
			t.Fatalf("it was closed with nobody waiting: %s", r.logged())
		}

		usual, huge := r.dial(), r.dial()
		usual.send(produce(2, 1<<20))
		usual.expect(t, 2)
		began := time.Now()
		huge.send(produce(3, 7<<20))
		if <-huge.answers != 3 || time.Since(began) > stallGrace || !strings.Contains(r.logged(), "stalled") {
			t.Errorf("the second frame waited %v; the log has %q", time.Since(began), r.logged())
		}
	})
}

func TestSmallFramePassesAQueueOfLargerOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answer)
		start := produce(1, 3<<20)[:10_000]
		for range usualFramesBudget/usualFrameBytes + 1 {
			r.dial().send(start)
		}
		synctest.Wait()
		larger, small := r.dial(), r.dial()
		larger.send(produce(2, smallFrameBytes))
		small.send(produce(3, smallFrameBytes/2))
		small.expect(t, 3)
		larger.expect(t)
	})
}

func TestLargeDecodeTakesTurnsWithHugeFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answer)
		huge, c := r.dial(), r.dial()
		whole := syncGroup(1, 7<<20) // its own decode must not wait for it
		huge.send(whole[:10_000])
		synctest.Wait()
		c.send(syncGroup(2, 300<<10), syncGroup(3, 400<<10))
		c.expect(t, 2)
		huge.send(whole[10_000:])
		huge.expect(t, 1)
		c.expect(t, 3)
	})
}

func TestHooksHearOfEachRequestOnceWithItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGates(2, 3)
		r := newRig(t, g.serve)
		heard := make(chan string, 10)
		r.hooks = Hooks{
			Opened: func(listener string) { heard <- "opened " + listener },
			Closed: func(_ string, faulty bool) { heard <- fmt.Sprint("closed, faulty ", faulty) },
			Served: func(key kmsg.Key, response kmsg.Response, took time.Duration) {
				heard <- fmt.Sprint(key.Name(), " in ", took, ", answered ", response != nil)
			},
		}
		expect := func(want ...string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(heard) > 0 {
				got = append(got, <-heard)
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("heard %q, want %q", got, want)
			}
		}
		c := r.dial()
		c.send(heartbeat(1), produce(2, 10), produce(3, 10))
		expect("Heartbeat in 0s, answered true", "opened PLAINTEXT")
		time.Sleep(time.Second)
		close(g.open[2])
		expect("Produce in 1s, answered true")
		c.Close()
		expect("Produce in 1s, answered false", "closed, faulty false")
		r.dial().send([]byte("GET / HTTP/1.1"))
		expect("closed, faulty true", "opened PLAINTEXT")
	})
}

func TestSilentConnectionIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if <-newRig(t, answer).dial().answers; time.Since(began) != time.Minute {
			t.Errorf("it was closed after %v", time.Since(began))
		}
	})
}
