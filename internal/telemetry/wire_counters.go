package telemetry

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/wire"
)

// WireCounters count the requests and connections of one wire.Server. Counting takes no lock.
type WireCounters struct {
	apis      [kmsg.MaxKey + 1]*apiCounters // nil if not served
	listeners map[string]*listenerCounters
}

type apiCounters struct {
	latency durations
	// errors is indexed by the code as a byte. Kafka's codes run from -1 to below 200.
	errors [math.MaxUint8 + 1]atomic.Int64
}

type listenerCounters struct{ open, accepted, faults atomic.Int64 }

// NewWireCounters returns counters for a server of these APIs, on the listeners of these names.
func NewWireCounters(apis []wire.API, listeners []string) *WireCounters {
	w := &WireCounters{listeners: map[string]*listenerCounters{}}
	for _, api := range apis {
		w.apis[api.Key] = &apiCounters{}
	}
	for _, name := range listeners {
		w.listeners[name] = &listenerCounters{}
	}
	return w
}

// Hooks are what the server must call.
func (w *WireCounters) Hooks() wire.Hooks {
	return wire.Hooks{Opened: w.opened, Closed: w.closed, Served: w.served}
}

func (w *WireCounters) opened(listener string) {
	w.listeners[listener].accepted.Add(1)
	w.listeners[listener].open.Add(1)
}

func (w *WireCounters) closed(listener string, faulty bool) {
	if faulty {
		w.listeners[listener].faults.Add(1)
	}
	w.listeners[listener].open.Add(-1)
}

func (w *WireCounters) served(key kmsg.Key, response kmsg.Response, took time.Duration) {
	api := w.apis[key]
	api.latency.add(took)
	messages.EachError(response, func(code int16) { api.errors[uint8(code)].Add(1) })
}

// eachError yields the errors that have happened, by Kafka's names for them.
func (a *apiCounters) eachError(yield func(name string, count int64) bool) {
	for code := range a.errors {
		// kerr gives UNKNOWN_SERVER_ERROR for a code that it lacks, and so for -1, which is 255 here.
		if count := a.errors[code].Load(); count > 0 && !yield(kerr.TypedErrorForCode(int16(code)).Message, count) {
			return
		}
	}
}

func (w *WireCounters) eachAPI(yield func(name string, api *apiCounters) bool) {
	for key, api := range w.apis {
		if api != nil && !yield(kmsg.Key(key).Name(), api) {
			return
		}
	}
}
