package wire

import (
	"context"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// deaf sends frames on a connection that nobody reads.
func (r *rig) deaf(frames ...[]byte) net.Conn {
	near, far := net.Pipe()
	r.accept(&Listener{Name: "PLAINTEXT"}, far)
	client{Conn: near}.send(frames...)
	synctest.Wait()
	return near
}

func (r *rig) expectClosed(want int, cause string) {
	r.t.Helper()
	if log := r.logged(); strings.Count(log, "\n") != want || strings.Count(log, cause) != want {
		r.t.Fatalf("want %d connections closed for %q; the log has %q", want, cause, log)
	}
}

func (r *rig) expectNothingHeld() {
	r.t.Helper()
	synctest.Wait()
	if requests, responses := r.held.requests.total.Load(), r.held.responses.total.Load(); requests != 0 || responses != 0 {
		r.t.Errorf("%d bytes of requests and %d of responses are still counted", requests, responses)
	}
}

func syncGroup(id int32, size int) []byte {
	return frame(id, &kmsg.SyncGroupRequest{GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberAssignment: make([]byte, size)}}})
}

func answerWith(size int) serveFunc {
	return func(context.Context, *Call, kmsg.Request) Reply {
		return Reply{Response: &kmsg.SyncGroupResponse{MemberAssignment: make([]byte, size)}}
	}
}

// answerOnce holds every reply back until open is closed.
func answerOnce(open <-chan struct{}, started *atomic.Int32) serveFunc {
	return func(_ context.Context, call *Call, req kmsg.Request) Reply {
		started.Add(1)
		return Reply{Later: func(ctx context.Context) Reply {
			select {
			case <-open:
			case <-ctx.Done():
			}
			return answer(ctx, call, req)
		}}
	}
}

func TestOldestUnreadResponseGivesWayAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 6 << 20 // too large for a pool, so it takes no larger buffer
		r := newRig(t, answerWith(size))
		var deaf []net.Conn
		for range heldBytes / size {
			deaf = append(deaf, r.deaf(heartbeat(1)))
			time.Sleep(time.Second)
		}
		r.expectClosed(0, "has not read")

		reader := r.dial()
		reader.send(heartbeat(2))
		reader.expect(t, 2)
		r.expectClosed(1, "responses that the client has not read")
		for i, c := range deaf {
			if _, err := io.CopyN(io.Discard, c, size+14); (err != nil) != (i == 0) {
				t.Errorf("reading the answer of client %d: %v", i, err)
			}
		}
		r.expectNothingHeld()
	})
}

func TestOldestWaitingRequestGivesWayAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 3 << 20
		open := make(chan struct{})
		r := newRig(t, answerOnce(open, new(atomic.Int32)))
		small := r.dial()
		small.send(heartbeat(1))
		var large []client
		for range heldBytes/size + 1 {
			r.expectClosed(0, "not yet answered")
			large = append(large, r.dial())
			large[len(large)-1].send(syncGroup(2, size))
			time.Sleep(time.Second)
		}
		r.expectClosed(1, "requests that are not yet answered")
		close(open)
		small.expect(t, 1)
		large[0].expect(t)
		for _, c := range large[1:] {
			c.expect(t, 2)
		}
		r.expectNothingHeld()
	})
}

func TestWaitingRequestsAndUnreadResponsesShareOneLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 3 << 20
		waits, answers := answerOnce(nil, new(atomic.Int32)), answerWith(2*size)
		r := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
			if req.Key() == kmsg.SyncGroup.Int16() {
				return waits(ctx, call, req)
			}
			return answers(ctx, call, req)
		})
		for range heldBytes / (2 * size) {
			r.deaf(heartbeat(1))
		}
		r.deaf(syncGroup(1, size))
		time.Sleep(time.Second)
		r.expectClosed(0, "holds")
		if r.held.requests.crowded() {
			t.Error("unread responses slow producers down")
		}
		r.deaf(syncGroup(1, size))
		r.expectClosed(1, "responses that the client has not read")
	})
}

// On real time: a goroutine that waits for a mutex keeps a fake clock from going on.
func TestNoFurtherRequestIsDecodedWhileALargeOneWaitsToBeCounted(t *testing.T) {
	r := newRig(t, answer)
	r.held.mu.Lock() // as while connections are being closed
	first, second := r.dial(), r.dial()
	if _, err := first.Write(syncGroup(1, 1<<20)); err != nil {
		t.Error(err)
	}
	second.send(syncGroup(2, 1<<20))
	deadline := time.Now().Add(time.Minute)
	for r.budgets.huge.waiting.Load() == 0 && time.Now().Before(deadline) {
		runtime.Gosched()
	}
	if r.budgets.huge.waiting.Load() == 0 {
		t.Error("both were decoded")
	}
	r.held.mu.Unlock()
	if a, b := <-first.answers, <-second.answers; a != 1 || b != 2 {
		t.Errorf("the answers are %d and %d", a, b)
	}
}

func TestLongClientIDCountsForAsLongAsItIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answer)
		r.held.limit = 100_000
		named := kmsg.NewRequestFormatter(kmsg.FormatterClientID(strings.Repeat("x", 30_000))).AppendRequest(nil, &kmsg.SyncGroupRequest{}, 1)
		var clients []client
		for range 3 { // a request counts too, until it is answered
			c := r.dial()
			c.send(named)
			c.expect(t, 1)
			clients = append(clients, c)
			time.Sleep(time.Second)
		}
		r.expectClosed(1, "requests that are not yet answered")
		clients[1].Close()
		clients[2].send(heartbeat(2))
		r.expectNothingHeld()
	})
}

func TestConnectionGetsLessFarAheadWhileManyRepliesWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		open := make(chan struct{})
		r := newRig(t, answerOnce(open, &started))
		ahead := func() (client, int32) {
			started.Store(0)
			c := r.dial()
			c.send(slices.Repeat([][]byte{produce(1, 1)}, 300)...)
			synctest.Wait()
			return c, started.Load()
		}
		// One more has started, and waits for its place.
		if _, got := ahead(); got != maxWaiting+1 {
			t.Errorf("%d requests of the first client have started", got)
		}
		r.waiting.Add(manyWaiting)
		c, got := ahead()
		if got != fewWaiting {
			t.Errorf("%d requests of the second client have started", got)
		}
		close(open)
		c.expect(t, slices.Repeat([]int32{1}, 300)...)
	})
}

func TestWideProducesThatWaitAreSlowedBeforeAnyIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		open := make(chan struct{})
		r := newRig(t, answerOnce(open, &started))
		r.held.limit = 1 << 20
		wide := frame(1, &kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, 2000)}}})
		c := r.dial()
		c.send(slices.Repeat([][]byte{wide}, 50)...)
		if synctest.Wait(); started.Load() < 2 || started.Load() > 10 {
			t.Errorf("%d requests have started", started.Load())
		}
		close(open)
		c.expect(t, slices.Repeat([]int32{1}, 50)...)
		r.expectNothingHeld()
	})
}

func TestBulkyAnswersTakeTurnsAndHoldUpNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		open := make(chan struct{})
		r := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
			if req.Key() == kmsg.SyncGroup.Int16() {
				started.Add(1)
				<-open
			}
			return answer(ctx, call, req)
		})
		r.apis[kmsg.SyncGroup].Bulky = func(kmsg.Request) bool { return true }
		expectStarted := func(want int32) {
			t.Helper()
			if synctest.Wait(); started.Load() != want {
				t.Errorf("%d have started, want %d", started.Load(), want)
			}
		}
		for range 4 * maxBulky {
			r.deaf(syncGroup(1, 0))
		}
		expectStarted(maxBulky)
		other := r.dial()
		other.send(heartbeat(2))
		other.expect(t, 2)

		time.Sleep(longestTurn) // a handler that waits loses its turn
		expectStarted(2 * maxBulky)
		close(open) // and so does a client that does not read
		expectStarted(4 * maxBulky)
	})
}

func TestEarlierReplyDoesNotEndTheTurnOfAPipelinedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		g, open := newGates(1), make(chan struct{})
		wide := func(req kmsg.Request) bool { return req.(*kmsg.ProduceRequest).TimeoutMillis == 2 }
		r := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
			if wide(req) {
				started.Add(1)
				<-open
			}
			return g.serve(ctx, call, req)
		})
		r.apis[kmsg.Produce].Bulky = wide
		var clients []client
		for i := range maxBulky + 1 {
			clients = append(clients, r.dial())
			clients[i].send(produce(1, 10), produce(2, 10))
		}
		synctest.Wait()
		close(g.open[1])
		if synctest.Wait(); started.Load() != maxBulky {
			t.Errorf("%d have started, want %d", started.Load(), maxBulky)
		}
		close(open)
		for _, c := range clients {
			c.expect(t, 1, 2)
		}
	})
}

func TestOrdinaryRequestIsCountedWithoutAnAllocation(t *testing.T) {
	h := holding{of: &newHoldings().requests}
	req := &kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{Topic: "t", Partitions: make([]kmsg.FetchRequestTopicPartition, 1000)}}}
	if weight := weigh(req); weight < 40_000 || weight > 100_000 {
		t.Errorf("1,000 partitions weigh %d bytes", weight)
	}
	if got := testing.AllocsPerRun(10, func() { h.giveBack(h.take(weigh(req))) }); got > 0 {
		t.Errorf("it allocates %v times", got)
	}
}
