package handlers_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/fuzztest"
)

const (
	maxSteps        = 200
	maxBodyBytes    = 200 << 10 // within the frame limit of every API
	maxRequestAlloc = 64 << 20
	// A request that may wait for as long as it likes is left behind after a glance.
	glance, patience = 5 * time.Millisecond, 30 * time.Second
)

// FuzzRequests sends a script of requests, of every API and version, to a broker with one of everything. Each must
// be answered in bounded memory, a refused Produce must store nothing, and a restart must find all as it was.
func FuzzRequests(f *testing.F) {
	for seed := range 8 {
		f.Add(fuzztest.Noise(seed, 2000))
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		r := newFuzzRun(t, script)
		for range maxSteps {
			if len(*r.Tape) > 0 {
				r.step()
			}
		}
		before := r.lasting()
		r.broker.Restart()
		r.alice = loggedIn(t, r.broker, "alice")
		if after := r.lasting(); !slices.Equal(before, after) {
			t.Errorf("a restart lost %.2000q, and brought %.2000q", without(before, after), without(after, before))
		}
		for _, line := range alarming.FindAllString(r.broker.Log(), -1) {
			if !strings.Contains(line, "denied a request") {
				t.Errorf("the broker logged %s", line)
			}
		}
	})
}

var alarming = regexp.MustCompile(`(level=ERROR|a bug in Klamm).*`)

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(others, s) })
}

type fuzzRun struct {
	*estate
	mutator
	t        *testing.T
	apis     map[kmsg.Key]kmsg.ApiVersionsResponseApiKey
	requests []kmsg.Request
	conns    map[string]*brokertest.Conn // by user
	sent     []string
}

func newFuzzRun(t *testing.T, script fuzztest.Tape) *fuzzRun {
	r := &fuzzRun{estate: newEstate(t), mutator: mutator{&script, map[string]reflect.Value{}}, t: t, conns: map[string]*brokertest.Conn{}}
	r.apis = advertisedAPIs(r.alice)
	r.hear(&kmsg.InitProducerIDResponse{ProducerID: r.producer})
	attempts := r.attempts()
	for _, key := range slices.Sorted(maps.Keys(r.apis)) {
		req := attempts[key].Request
		if req == nil {
			req = key.Request()
		}
		r.requests = append(r.requests, slices.Repeat([]kmsg.Request{req}, 1+extraTurns[key])...)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the requests:\n%s", strings.Join(r.sent, "\n"))
		}
	})
	return r
}

// extraTurns favours the APIs behind which the most state lies.
var extraTurns = map[kmsg.Key]int{
	kmsg.Produce: 11, kmsg.Fetch: 5, kmsg.JoinGroup: 5, kmsg.SyncGroup: 2, kmsg.ConsumerGroupHeartbeat: 7, kmsg.OffsetCommit: 2,
	kmsg.InitProducerID: 1, kmsg.AddPartitionsToTxn: 2, kmsg.TxnOffsetCommit: 2, kmsg.EndTxn: 2, kmsg.IncrementalAlterConfigs: 3, kmsg.CreateTopics: 2,
}

func (r *fuzzRun) step() {
	req, user := fuzztest.Pick(r.Tape, r.requests...), "alice"
	if r.OneIn(8) {
		user = "bob"
	}
	api := r.apis[kmsg.Key(req.Key())]
	req.SetVersion(api.MaxVersion - int16(r.Below(int(api.MaxVersion-api.MinVersion)+1)))
	undo := r.mutate(req)
	body := req.AppendTo(nil)
	if !r.OneIn(16) {
		undo()
	}
	if len(body) > maxBodyBytes {
		return
	} else if r.OneIn(4) {
		body = r.garble(body)
	}

	// From here on the request is what the broker will make of the bytes.
	read := kmsg.RequestForKey(req.Key())
	read.SetVersion(req.GetVersion())
	malformed := read.ReadFrom(body) != nil
	r.sent = append(r.sent, fmt.Sprintf("%s: %s %.600s", user, kmsg.NameForKey(req.Key()), asJSON(read)))
	if r.conns[user] == nil {
		r.conns[user] = loggedIn(r.t, r.broker, user)
	}
	c, usable := r.conns[user], false
	fuzztest.Within(r.t, maxRequestAlloc, func() {
		if malformed {
			c.Send(encoded{read, body})
			c.ExpectHangup()
		} else if produce, ok := read.(*kmsg.ProduceRequest); ok {
			usable = r.produce(c, produce)
		} else {
			usable = r.call(c, read)
		}
	})
	if !usable {
		delete(r.conns, user) // and it stays open, for the broker to end when it stops
	}
}

// encoded is a request with another body.
type encoded struct {
	kmsg.Request
	body []byte
}

func (e encoded) AppendTo(dst []byte) []byte { return append(dst, e.body...) }

// call reports whether the connection can take another request at once.
func (r *fuzzRun) call(c *brokertest.Conn, req kmsg.Request) bool {
	key, wait := kmsg.Key(req.Key()), patience
	if key == kmsg.JoinGroup || key == kmsg.SyncGroup || key == kmsg.Fetch && req.(*kmsg.FetchRequest).MaxWaitMillis > 0 {
		wait = glance
	}
	if markers, ok := req.(*kmsg.WriteTxnMarkersRequest); ok {
		for i := range markers.Markers { // a later epoch would rightly fence the real coordinator for good
			markers.Markers[i].CoordinatorEpoch = min(markers.Markers[i].CoordinatorEpoch, 0)
		}
	}
	c.Send(req)
	resp, err := c.ReceiveWithin(wait)
	if wait == glance && errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	} else if err != nil {
		r.t.Fatalf("the last request got no answer: %v", err)
	}
	r.hear(resp)
	return !throttled(resp) && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate
}

// throttled assumes the worst of version 0, which cannot tell.
func throttled(resp kmsg.Response) bool {
	throttle := reflect.ValueOf(resp).Elem().FieldByName("ThrottleMillis")
	return throttle.IsValid() && (throttle.Int() != 0 || resp.GetVersion() == 0)
}

func (r *fuzzRun) produce(c *brokertest.Conn, req *kmsg.ProduceRequest) bool {
	if req.Acks == 0 { // nothing would say when it is done
		req.Acks = 1
	}
	before, accepted := r.stored(nil), 0
	resp := brokertest.Call[*kmsg.ProduceResponse](c, req)
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if p.ErrorCode == 0 || p.ErrorCode == kerr.RequestTimedOut.Code {
				accepted++
			}
		}
	}
	if added := without(r.stored(nil), before); len(added) > accepted {
		r.t.Fatalf("the answer was %s, and the logs gained %q", asJSON(resp), added)
	}
	return !throttled(resp)
}
