//go:build compat && slow

package matrix

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/compat/report"
	"github.com/klamm/klamm/internal/doctest"
)

var (
	driverPattern   = flag.String("drivers", "", "run only the drivers whose name matches")
	scenarioPattern = flag.String("scenarios", "", "run only the scenarios whose name matches")
)

// driver is a row of the table. Its commands run in the shell, in the folder that holds go.mod.
type driver struct {
	name    string
	install string // builds or installs it, and is quick if that has been done
	command string
	old     bool // Kafka 4 refuses its requests, so the real broker to compare with is Kafka 3.9
	// bugs names the scenarios that fail by the library's own fault, and says how. They must fail on Kafka too.
	bugs map[string]string
	// failoverBugs are those that show only on three brokers, where a lost broker stays away. On Kafka their
	// scenarios are left out.
	failoverBugs map[string]string
}

var drivers []driver

func register(d driver) bool { //nolint:unparam // a result lets a declaration call it
	drivers = append(drivers, d)
	slices.SortFunc(drivers, func(a, b driver) int { return strings.Compare(a.name, b.name) })
	return true
}

func TestEveryDriverPassesWhatItSupports(t *testing.T) {
	var chosen []driver
	for _, d := range drivers {
		if regexp.MustCompile(*driverPattern).MatchString(d.name) {
			if _, err := (harness.Command{Name: "sh", Args: []string{"-c", d.install}, Dir: harness.Root()}).Run(t.Context()); err != nil {
				t.Fatalf("installing %s: %v", d.name, err)
			}
			chosen = append(chosen, d)
		}
	}
	if len(chosen) == 0 {
		t.Fatalf("no driver matches %q", *driverPattern)
	}
	for _, on := range targets() {
		if served := slices.DeleteFunc(slices.Clone(chosen), func(d driver) bool { return !on.takes(d) }); len(served) > 0 {
			t.Run(on.name, func(t *testing.T) { testDrivers(t, on, served) })
		}
	}
}

func testDrivers(t *testing.T, on target, chosen []driver) {
	args := []string{"--run", *scenarioPattern}
	for _, d := range chosen {
		args = append(args, "--driver", d.command)
	}
	results := on.run(t, "matrix", args...)
	var bugs strings.Builder
	for i, client := range results.Clients {
		known := maps.Collect(maps.All(chosen[i].bugs))
		if on.brokers == 3 {
			maps.Copy(known, chosen[i].failoverBugs)
		}
		expectPasses(t, client, known)
		for _, r := range client.Results {
			if bug, ok := chosen[i].bugs[r.Scenario]; ok {
				fmt.Fprintf(&bugs, "\n- %s fails `%s`, on Kafka too: %s\n", client.Name, r.Scenario, bug)
			} else if bug, ok := known[r.Scenario]; ok {
				fmt.Fprintf(&bugs, "\n- %s fails `%s`, which is not run on Kafka: %s\n", client.Name, r.Scenario, bug)
			}
		}
	}
	if on.brokers == 3 && *driverPattern == "" && *scenarioPattern == "" && !t.Failed() {
		doctest.Section(t, filepath.Join(harness.Root(), "docs", "compat-suite.md"), "matrix", results.Markdown()+bugs.String())
	}
}

func TestKafkasVerifiableClientsPass(t *testing.T) {
	command := func(class string) string {
		tool := harness.Tool(class)
		return tool.Name + " '" + strings.Join(tool.Args, "' '") + "'"
	}
	args := []string{"--verifiable-producer", command("VerifiableProducer"), "--verifiable-consumer", command("VerifiableConsumer")}
	for _, on := range targets() {
		if on.kind != harness.OldKafka {
			t.Run(on.name, func(t *testing.T) { expectPasses(t, on.run(t, "verifiable", args...).Clients[0], nil) })
		}
	}
}

func expectPasses(t *testing.T, client report.Client, bugs map[string]string) {
	t.Logf("%s: %s", client.Name, client.Tally())
	if len(client.With(report.Passed)) == 0 && *scenarioPattern == "" {
		t.Errorf("%s passes nothing", client.Name)
	}
	for _, r := range client.Results {
		switch _, known := bugs[r.Scenario]; {
		case r.Status == report.Failed && !known:
			t.Errorf("%s fails %s\nexpected: %s\nactual:   %s\n%s\n%s", client.Name, r.Scenario, r.Expected, r.Actual, r.Note, r.Stderr)
		case r.Status != report.Failed && known:
			t.Errorf("%s is listed as a bug of %s, and its result is %q", r.Scenario, client.Name, r.Status)
		}
	}
}

// target is what clients are run on.
type target struct {
	name    string
	kind    harness.Kind
	brokers int
}

func targets() []target {
	if harness.Kind(os.Getenv("COMPAT_BROKER")) == harness.Kafka {
		return []target{{"kafka", harness.Kafka, 1}, {"kafka-3.9", harness.OldKafka, 1}}
	}
	return []target{{"one-broker", harness.Klamm, 1}, {"three-brokers", harness.Klamm, 3}}
}

// takes gives every driver to Klamm, and each to one of the two Kafkas.
func (on target) takes(d driver) bool {
	return on.kind == harness.Klamm || d.old == (on.kind == harness.OldKafka)
}

// run runs "klamm compat". The reports stay in bin/.
func (on target) run(t *testing.T, name string, args ...string) *report.Report {
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	where := []string{"--brokers", fmt.Sprint(on.brokers)}
	if on.kind != harness.Klamm {
		addr := harness.ServeKind(t, on.kind, map[string]string{"log.cleaner.backoff.ms": "500"}).Addr
		if on.kind == harness.Kafka {
			checkOldestVersions(t, addr)
		}
		where = []string{"--broker", addr}
	}
	path := filepath.Join(filepath.Dir(binary), name+"-"+on.name)
	// With failures that are listed as bugs the status is 1, so it is the report that decides: never an earlier run's.
	if err := os.RemoveAll(path + ".json"); err != nil {
		t.Fatal(err)
	}
	_, runErr := harness.Command{Name: binary, Dir: harness.Root(), Args: slices.Concat(
		[]string{"compat", "--timeout", "3m", "--json", path + ".json", "--html", path + ".html"}, where, args)}.Run(t.Context())
	var results report.Report
	text, err := os.ReadFile(path + ".json")
	if err != nil || json.Unmarshal(text, &results) != nil || (runErr != nil) != (results.Count(report.Failed) > 0) {
		t.Fatalf("no report that agrees with the exit status: %v, %v", err, runErr)
	}
	return &results
}

// checkOldestVersions compares what reports say of Kafka 4 with what it says itself.
func checkOldestVersions(t *testing.T, addr string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(harness.Context(t), client)
	if err != nil {
		t.Fatal(err)
	}
	for _, api := range versions.ApiKeys {
		if api.ApiKey == kmsg.Produce.Int16() {
			api.MinVersion = 3 // Kafka advertises older ones for librdkafka's sake, and refuses them
		}
		if oldest := report.NewAPI(api.ApiKey, api.MinVersion); !oldest.Kafka4 || report.NewAPI(api.ApiKey, api.MinVersion-1).Kafka4 {
			t.Errorf("Kafka serves from %v, and reports say otherwise", oldest)
		}
	}
}
