package scenario

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/compat/child"
	"github.com/klamm/klamm/internal/compat/proxy"
	"github.com/klamm/klamm/internal/compat/report"
)

const (
	lookInterval = 25 * time.Millisecond
	maxTextRunes = 2000 // of what was expected, what happened, and a note
)

// trial is one run of a scenario. As in a Go test, a check that fails ends the goroutine that made it, here with a
// panic that guard catches. The first verdict cancels ctx, and so ends the other goroutines too.
type trial struct {
	ctx     context.Context
	cancel  context.CancelFunc
	parent  context.Context
	target  Target
	client  Client
	prefix  string // of every name that it uses
	running sync.WaitGroup

	// These belong to the scenario's own goroutine.
	judge     *judge
	private   Cluster
	secured   []string // where clients connect, if not to a proxy
	folder    string   // of their certificates
	topics    []string
	groups    []string
	processes []process
	proxies   []*proxy.Proxy

	mu      sync.Mutex
	outcome Outcome
}

type process struct {
	*child.Process
	name string
}

type ended struct{}

func newTrial(ctx context.Context, target Target, client Client) *trial {
	return &trial{parent: ctx, target: target, client: client, prefix: "klamm-compat-" + strings.ToLower(rand.Text()[:12])}
}

// play runs the scenario and ends its processes.
func (t *trial) play(s Scenario) {
	began := time.Now()
	t.ctx, t.cancel = context.WithTimeoutCause(t.parent, t.target.Timeout, fmt.Errorf("nothing within the scenario's %v", t.target.Timeout))
	t.guard(func() {
		if lacking := t.client.lacks(s.Needs); len(lacking) > 0 {
			t.skip(report.Unsupported, "needs "+strings.Join(lacking, ", "))
		}
		s.run(t)
		t.end(report.Result{Status: report.Passed})
	})
	t.running.Wait()

	var stderr []string
	for _, p := range t.processes {
		p.Kill()
		if text := strings.TrimSpace(p.Stderr()); text != "" {
			stderr = append(stderr, fmt.Sprintf("standard error of %s:\n%s", p.name, text))
		}
	}
	for _, p := range t.proxies {
		p.Close()
		t.outcome.APIs = slices.AppendSeq(t.outcome.APIs, maps.Keys(p.Seen().Requests))
	}
	if t.outcome.Status == report.Failed {
		t.outcome.Stderr = strings.Join(stderr, "\n")
	}
	t.outcome.Scenario, t.outcome.Seconds = s.Name, time.Since(began).Round(time.Millisecond).Seconds()
}

func (t *trial) guard(do func()) {
	defer func() {
		if r := recover(); r != nil && r != (ended{}) {
			panic(r)
		}
	}()
	do()
}

// background runs beside the scenario. The channel is closed if it gets to its end.
func (t *trial) background(do func()) <-chan struct{} {
	done := make(chan struct{})
	t.running.Go(func() {
		t.guard(func() {
			do()
			close(done)
		})
	})
	return done
}

// join waits for background work, which gives the verdict itself if time runs out.
func (t *trial) join(done <-chan struct{}) {
	select {
	case <-done:
	case <-t.ctx.Done():
		t.running.Wait()
		t.fail("the scenario to finish", context.Cause(t.ctx))
	}
}

func (t *trial) end(verdict report.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outcome.Status == "" {
		t.outcome.Status, t.outcome.Expected, t.outcome.Actual = verdict.Status, verdict.Expected, verdict.Actual
		t.outcome.Note += verdict.Note
	}
	t.cancel()
	panic(ended{})
}

func (t *trial) fail(expected, actual any) {
	t.end(report.Result{Status: report.Failed, Expected: shorten(expected), Actual: shorten(actual)})
}

func (t *trial) skip(status report.Status, why string) {
	t.end(report.Result{Status: status, Note: shorten(why)})
}

func shorten(v any) string { return fmt.Sprintf("%.*s", maxTextRunes, fmt.Sprint(v)) }

// note records what the scenario found out.
func (t *trial) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outcome.Note != "" {
		t.outcome.Note += "; "
	}
	t.outcome.Note += shorten(fmt.Sprintf(format, args...))
}

// must is for the runner's own steps.
func (t *trial) must(step string, err error) {
	if err != nil {
		t.fail("the runner to "+step, err)
	}
}

// equal compares values as they print.
func (t *trial) equal(what string, want, got any) {
	if err := differ(want, got); err != nil {
		t.fail(fmt.Sprint(what, ": ", want), err)
	}
}

func differ(want, got any) error {
	if text := fmt.Sprint(got); text != fmt.Sprint(want) {
		return errors.New(text)
	}
	return nil
}

// await looks until there is no error. If time runs out, the last error is what happened instead.
func (t *trial) await(expected string, look func() error) {
	if err := retry(t.ctx, look); err != nil {
		t.fail(fmt.Sprintf("%s, within the scenario's %v", expected, t.target.Timeout), err)
	}
}

// awaitEqual waits for a value to print as want does.
func awaitEqual[V any](t *trial, what string, want V, look func() (V, error)) {
	t.await(fmt.Sprint(what, ": ", want), func() error {
		got, err := look()
		if err != nil {
			return err
		}
		return differ(want, got)
	})
}

func retry(ctx context.Context, look func() error) error {
	var last error
	for {
		err := look()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(lookInterval):
		}
	}
}

func (t *trial) spawn(name, command string, args ...string) process {
	p, err := child.Start(command, args...)
	t.must("start "+name, err)
	t.processes = append(t.processes, process{p, name})
	return process{p, name}
}

func (t *trial) newProxy() *proxy.Proxy {
	p, err := proxy.Start(t.target.Addrs)
	t.must("open a port for the client", err)
	t.proxies = append(t.proxies, p)
	return p
}
