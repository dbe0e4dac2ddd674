// Package console serves the web console, and the JSON API under it that docs/http.md describes.
//
// It sees the brokers of its own process. Of others it knows what the metadata says.
package console

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/faults"
	"github.com/klamm/klamm/internal/hints"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/internal/timeline"
)

//go:embed static
var static embed.FS

const (
	maxBodyBytes = 4 << 20
	// maxRows bounds a list of topics, partitions, groups or requests.
	maxRows = 1000
	// maxLooks bounds the requests that are being read, answered or written, and so their memory.
	maxLooks = 8
	// patience bounds a request's wait for the brokers.
	patience = 10 * time.Second
)

// Options are what the console shows. Without Faults nothing can be broken, and Cluster is not used.
type Options struct {
	Brokers  *local.Registry
	Hints    *hints.Hints
	Timeline *timeline.Timeline
	Faults   *faults.Set
	Cluster  Cluster
}

// Cluster starts and stops the brokers of this process.
type Cluster struct {
	IDs         []int
	Stop, Crash func(id int) error
	Restart     func(ctx context.Context, id int) error
	Reset       func(ctx context.Context) error
}

type console struct {
	Options
	looks chan struct{}
}

// endpoint returns what is sent as JSON.
type endpoint = func(*http.Request) (any, error)

// New returns the pages and the API.
func New(o Options) http.Handler {
	c := &console{o, make(chan struct{}, maxLooks)}
	mux := http.NewServeMux()
	pages, _ := fs.Sub(static, "static") // the name is valid
	mux.Handle("GET /", http.FileServerFS(pages))
	for pattern, answer := range c.routes() {
		mux.Handle(pattern, c.inTurn(asJSON(answer)))
	}
	for pattern, answer := range c.devRoutes() {
		mux.Handle(pattern, asJSON(c.inDev(answer)))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// routes are promised to users: add some, and never change one.
func (c *console) routes() map[string]endpoint {
	return map[string]endpoint{
		"GET /api/cluster":                 c.look(c.cluster),
		"GET /api/topics":                  c.look(listTopics),
		"GET /api/topics/{topic}":          c.look(describeTopic),
		"GET /api/topics/{topic}/records":  c.look(readRecords),
		"POST /api/topics/{topic}/records": c.produce,
		"GET /api/groups":                  c.look(listGroups),
		"GET /api/groups/{group}":          c.look(describeGroup),
		"GET /api/requests":                c.requests,
		"GET /api/hints":                   func(*http.Request) (any, error) { return c.Hints.All(), nil },
	}
}

// devRoutes take no turn, since they may wait for long.
func (c *console) devRoutes() map[string]endpoint {
	return map[string]endpoint{
		"GET /api/faults":                    c.listFaults,
		"POST /api/faults":                   c.addFault,
		"DELETE /api/faults":                 c.clearFaults,
		"DELETE /api/faults/{id}":            c.removeFault,
		"POST /api/pose":                     c.pose,
		"POST /api/brokers/{id}/{action}":    c.controlBroker,
		"POST /api/topics/{topic}/leader":    c.look(moveLeader),
		"POST /api/topics/{topic}/compact":   c.within(longestWait, compact),
		"POST /api/groups/{group}/rebalance": c.look(forceRebalance),
		"POST /api/groups/{group}/wait":      c.waitForGroup,
		"POST /api/reset":                    c.reset,
	}
}

func (c *console) inTurn(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case c.looks <- struct{}{}:
			defer func() { <-c.looks }()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		case <-time.After(patience):
			refuse(w, http.StatusServiceUnavailable, errors.New("too many requests are under way"))
		}
	}
}

// look gives an endpoint the brokers that are running.
func (c *console) look(answer func(*http.Request, local.Brokers) (any, error)) endpoint {
	return c.within(patience, answer)
}

func (c *console) within(limit time.Duration, answer func(*http.Request, local.Brokers) (any, error)) endpoint {
	return func(r *http.Request) (result any, err error) {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		c.Brokers.With(func(brokers local.Brokers) { result, err = answer(r.WithContext(ctx), brokers) })
		return result, err
	}
}

// failure is an error with its status. Any other is the caller's mistake, or a broker's refusal.
type failure struct {
	status int
	error
}

func notFound(format string, args ...any) error {
	return failure{http.StatusNotFound, fmt.Errorf(format, args...)}
}

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch f, ok := errors.AsType[failure](err); {
	case ok:
		return f.status
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, kerr.UnknownTopicOrPartition):
		return http.StatusNotFound
	case kerr.IsRetriable(err), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func asJSON(answer endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
		result, err := answer(r)
		if err != nil {
			refuse(w, statusOf(err), err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // the client may have gone
	}
}

func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()})
}

// done is the answer to a request that has nothing to tell.
type done struct{}

// readBody takes an empty body for an empty object.
func readBody(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("the body: %w", err)
	}
	return nil
}

// number reads a parameter of the query.
func number(r *http.Request, name string, byDefault, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return byDefault, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("%s is a number from 0 to %d, not %q", name, most, text)
	}
	return n, nil
}

func (c *console) requests(r *http.Request) (any, error) {
	limit, err := number(r, "limit", 200, maxRows)
	query := r.URL.Query()
	clients, requests := c.Timeline.Look(func(seen timeline.Request) bool {
		return (!query.Has("client") || seen.Client == query.Get("client")) && (!seen.Routine || query.Get("routine") == "true")
	}, limit)
	return map[string]any{"clients": clients, "requests": requests}, err
}
