// Package scenario holds what "klamm compat" asks of a client, and judges it.
//
// A scenario never takes a driver's word. What the client writes is read back by the runner's own client, what it
// reads was written by that, and the broker is asked about groups and commits. Each must hold on the real Kafka too.
package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/compat/proxy"
	"github.com/klamm/klamm/internal/compat/report"
	"github.com/klamm/klamm/internal/faults"
)

// Scenario is one behaviour.
type Scenario struct {
	Name, Summary string
	// Needs is the features that a client must have, with spaces between. Any one of a|b will do.
	Needs string

	run func(*trial)
}

// reading is what a scenario needs if it does not mind how the client comes by its partitions.
const reading = "assign|subscribe"

// All returns every scenario but those of Cross, in the order of the reports.
func All() []Scenario {
	return slices.Concat(producing(), partitioning(), consuming(), committing(), grouping(), transacting(),
		administering(), loggingIn(), failingOver(), retrying(), verifiable())
}

// For reports whether the scenario is for this kind of client: a driver, or verifiable programs.
func (s Scenario) For(c Client) bool {
	return strings.HasPrefix(s.Name, "verifiable/") == (c.Driver == "")
}

// Client is what is tested: a driver's command, or those of programs that follow Kafka's verifiable contract.
type Client struct {
	Name     string
	Features []protocol.Feature

	Driver                                 string
	VerifiableProducer, VerifiableConsumer string
}

func (c Client) has(f protocol.Feature) bool {
	switch f {
	case "verifiable-producer":
		return c.VerifiableProducer != ""
	case "verifiable-consumer":
		return c.VerifiableConsumer != ""
	}
	return slices.Contains(c.Features, f)
}

func (c Client) lacks(needs string) (lacking []string) {
	for need := range strings.FieldsSeq(needs) {
		choices := strings.Split(need, "|")
		if !slices.ContainsFunc(choices, func(f string) bool { return c.has(protocol.Feature(f)) }) {
			lacking = append(lacking, strings.Join(choices, " or "))
		}
	}
	return lacking
}

// Cluster is brokers that one scenario has to itself. Their ids count from 1, in the order of Addrs.
type Cluster interface {
	// Addrs has each listener of the first broker, then those of the second, and so on.
	Addrs() []string
	// OutlivedLogin reports whether a broker has closed a connection of the user's because its login had expired.
	OutlivedLogin(user string) bool
	Faults() *faults.Set
	Stop(id int) error
	Crash(id int) error
	Restart(ctx context.Context, id int) error
	Close() error
}

// Target is where scenarios run.
type Target struct {
	// Addrs is the cluster that scenarios share.
	Addrs []string
	// Private starts a cluster for a scenario that stops brokers or secures them. If it is nil, those are left out.
	Private func(ctx context.Context, settings map[string]string) (Cluster, error)
	// Timeout is the time that each scenario has.
	Timeout time.Duration
}

// Outcome is a result, and the requests that the client sent on the way.
type Outcome struct {
	report.Result
	APIs []proxy.API
}

// Run runs the scenario, and leaves no process, topic or group behind.
func (s Scenario) Run(ctx context.Context, target Target, client Client) Outcome {
	t := newTrial(ctx, target, client)
	t.play(s)
	t.cleanUp()
	return t.outcome
}

// Greet starts a driver to learn its name and features. The outcome says why it could not.
func Greet(ctx context.Context, target Target, command string) (Client, Outcome) {
	client := Client{Name: fmt.Sprintf("%.40s", command), Driver: command}
	outcome := Scenario{Name: Hello.Name, run: func(t *trial) {
		hello := t.greet(t.spawn("the driver", command)).Hello
		client.Name = fmt.Sprintf("%.60s", strings.Join(strings.Fields(hello.Name+" "+hello.Version), " "))
		client.Features = hello.Features
	}}.Run(ctx, target, client)
	return client, outcome
}

// Hello is the row in which a driver fails if Greet does.
var Hello = report.Scenario{Name: "driver/hello", Summary: "The driver starts, and declares its name and features"}
