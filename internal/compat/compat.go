// Package compat is the runner behind "klamm compat": it runs scenarios for clients on a cluster, and gathers a report.
package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/internal/compat/report"
	"github.com/klamm/klamm/internal/compat/scenario"
)

const reachTime = 15 * time.Second

// Options says what to run, and where.
type Options struct {
	// Drivers are shell commands. With more than one, each also reads what each wrote.
	Drivers []string
	// These are shell commands for programs that follow Kafka's contract for verifiable clients.
	VerifiableProducer, VerifiableConsumer string

	// External is the addresses of a cluster that is not ours. If there are none, Brokers of Klamm are started.
	External []string
	Brokers  int

	Select   *regexp.Regexp // of scenarios by name
	Parallel int
	Timeout  time.Duration // of each scenario
	Progress io.Writer
}

// Run returns an error if it could not run or was interrupted. Scenarios that fail are in the report.
func Run(ctx context.Context, o Options) (_ *report.Report, err error) {
	began := time.Now()
	r := &run{Options: o, target: scenario.Target{Addrs: o.External, Timeout: o.Timeout}}
	if len(o.External) > 0 {
		r.report.Target = "the broker at " + o.External[0]
		reachCtx, cancel := context.WithTimeout(ctx, reachTime)
		defer cancel()
		if err := scenario.Reach(reachCtx, o.External); err != nil {
			return nil, fmt.Errorf("no broker answers at %s: %w", o.External[0], err)
		}
	} else {
		r.report.Target = fmt.Sprintf("Klamm with %d brokers", o.Brokers)
		if o.Brokers == 1 {
			r.report.Target = "Klamm with 1 broker"
		}
		r.target.Private = func(ctx context.Context, settings map[string]string) (scenario.Cluster, error) {
			return startCluster(ctx, o.Brokers, settings)
		}
		shared, startErr := r.target.Private(ctx, nil)
		if startErr != nil {
			return nil, fmt.Errorf("starting the cluster: %w", startErr)
		}
		defer func() { err = errors.Join(err, shared.Close()) }()
		r.target.Addrs = shared.Addrs()
	}

	r.greet(ctx)
	jobs := r.plan(ctx)
	if len(r.report.Scenarios) == 0 {
		return nil, fmt.Errorf("no scenario for these clients matches %q", o.Select)
	}
	var running errgroup.Group
	running.SetLimit(o.Parallel)
	for _, job := range jobs {
		running.Go(func() error {
			if ctx.Err() == nil {
				job()
			}
			return nil
		})
	}
	if err := cmp.Or(running.Wait(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	r.sort()
	r.report.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return &r.report, nil
}

type run struct {
	Options
	target  scenario.Target
	clients []scenario.Client // those that work
	columns []int             // where each of them is in the report

	mu          sync.Mutex
	report      report.Report
	done, total int
}

// greet gives each client its column. A driver with no hello fails there, and the others still run.
func (r *run) greet(ctx context.Context) {
	for _, command := range r.Drivers {
		client, outcome := scenario.Greet(ctx, r.target, command)
		column := r.addColumn(&client)
		if outcome.Status == report.Passed {
			r.clients, r.columns = append(r.clients, client), append(r.columns, column)
			continue
		}
		r.report.Scenarios = []report.Scenario{scenario.Hello}
		r.report.Clients[column].Results = []report.Result{outcome.Result}
	}
	if r.VerifiableProducer != "" || r.VerifiableConsumer != "" {
		client := scenario.Client{Name: "verifiable client", VerifiableProducer: r.VerifiableProducer, VerifiableConsumer: r.VerifiableConsumer}
		column := r.addColumn(&client)
		r.clients, r.columns = append(r.clients, client), append(r.columns, column)
	}
}

func (r *run) addColumn(client *scenario.Client) int {
	column := len(r.report.Clients)
	if slices.ContainsFunc(r.report.Clients, func(c report.Client) bool { return c.Name == client.Name }) {
		client.Name = fmt.Sprintf("%s (%d)", client.Name, column+1)
	}
	r.report.Clients = append(r.report.Clients, report.Client{Name: client.Name, Results: []report.Result{}, APIs: []report.API{}})
	return column
}

func (r *run) plan(ctx context.Context) (jobs []func()) {
	for _, s := range scenario.All() {
		if !r.Select.MatchString(s.Name) || !slices.ContainsFunc(r.clients, s.For) {
			continue
		}
		r.report.Scenarios = append(r.report.Scenarios, report.Scenario{Name: s.Name, Summary: s.Summary})
		for i, client := range r.clients {
			if s.For(client) {
				r.total++
				jobs = append(jobs, func() { r.record(ctx, i, s.Run(ctx, r.target, client)) })
			}
		}
	}
	// The verifiable client is the last, so the drivers keep their indexes.
	drivers := slices.DeleteFunc(slices.Clone(r.clients), func(c scenario.Client) bool { return c.Driver == "" })
	for _, writer := range drivers {
		if row := scenario.CrossRow(writer); len(drivers) > 1 && r.Select.MatchString(row.Name) {
			r.report.Scenarios = append(r.report.Scenarios, row)
			r.total += len(drivers)
			jobs = append(jobs, func() {
				scenario.Cross(ctx, r.target, writer, drivers, func(i int, o scenario.Outcome) { r.record(ctx, i, o) })
			})
		}
	}
	return jobs
}

func (r *run) record(ctx context.Context, client int, o scenario.Outcome) {
	if ctx.Err() != nil {
		return // what an interrupt cut short has not failed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	column := &r.report.Clients[r.columns[client]]
	column.Results = append(column.Results, o.Result)
	for _, used := range o.APIs {
		if api := report.NewAPI(used.Key, used.Version); !slices.Contains(column.APIs, api) {
			column.APIs = append(column.APIs, api)
		}
	}
	r.done++
	fmt.Fprintf(r.Progress, "%*d/%d  %-11s %5.1fs  %s  %s\n", len(fmt.Sprint(r.total)), r.done, r.total, o.Status, o.Seconds, column.Name, o.Scenario)
}

func (r *run) sort() {
	rows := map[string]int{}
	for i, s := range r.report.Scenarios {
		rows[s.Name] = i
	}
	for _, c := range r.report.Clients {
		slices.SortFunc(c.Results, func(a, b report.Result) int { return cmp.Compare(rows[a.Scenario], rows[b.Scenario]) })
		slices.SortFunc(c.APIs, func(a, b report.API) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Version, b.Version)) })
	}
}
