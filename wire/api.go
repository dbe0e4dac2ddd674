// Package wire speaks Kafka's framing: it reads requests, runs their handlers and writes the responses.
//
// A connection's goroutine runs each handler itself. A handler that must wait says so in its Reply, and the wait
// moves to a goroutine of its own. Responses leave in request order. Only a pipelined API may start before earlier
// responses are out, and only behind its own kind. Nothing here knows about topics.
package wire

import (
	"context"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/disk"
)

// API is one kind of request that a server answers.
type API struct {
	Key                    kmsg.Key
	MinVersion, MaxVersion int16
	// MaxBytes bounds a request's frame.
	MaxBytes int
	// Serve answers a request.
	Serve func(context.Context, *Call, kmsg.Request) Reply

	// BeforeLogin lets a client send it that has not logged in.
	BeforeLogin bool
	// Pipelined requests start while earlier ones wait. Their byte fields point into a pooled buffer, which is
	// valid until Serve returns.
	Pipelined bool
	// Inspect, if set, refuses a body that would take too much memory to decode. Without it the worst is assumed.
	Inspect func(req kmsg.Request, body []byte) error
	// Bulky, if set, reports whether a request's answer may take megabytes. Only a few such are made at a time.
	Bulky func(kmsg.Request) bool
	// OtherVersions, if set, answers a version out of range. Without it the connection is closed.
	OtherVersions kmsg.Response
}

// Call says who sent a request. It changes when the connection's next request starts.
type Call struct {
	ClientID   string
	Listener   string
	RemoteAddr net.Addr
	LocalAddr  net.Addr
	// Principal is who the client is, or "" until a handler has logged it in. Expires, if set, is when that ends.
	Principal string
	Expires   time.Time
	// State belongs to the handlers, and lasts as long as the connection.
	State any
	// Noted lasts as long, and is for what wraps the handlers to act only once on a connection.
	Noted bool
}

// Reply is what to do about a request. The zero value sends nothing.
type Reply struct {
	Response kmsg.Response
	// Records fill byte fields of the response from files, in the order of encoding. The server releases them.
	Records []Records
	// Done, if set, is called once the response is encoded or dropped.
	Done func()
	// Mute is how long, from now, the connection's next request is left unread.
	Mute time.Duration

	// Later, if set, gives the real reply when it is ready. Its context ends with the connection.
	Later func(context.Context) Reply
	// Hangup, if set, closes the connection for that reason, after the response.
	Hangup error
	// Tokens, if set, answers the bare frames that follow, until it has given the call a principal.
	Tokens func(ctx context.Context, token []byte) ([]byte, error)
}

// Records are the bytes of a nullable field that stay in a file until they are sent.
type Records struct {
	Field *[]byte
	From  disk.Range
}

func (r Reply) release() {
	for _, records := range r.Records {
		records.From.Release()
	}
	if r.Done != nil {
		r.Done()
	}
}
