//go:build compat && slow

package matrix

import (
	"encoding/json"
	"flag"
	"fmt"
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
}

var drivers []driver

func register(d driver) bool {
	drivers = append(drivers, d)
	slices.SortFunc(drivers, func(a, b driver) int { return strings.Compare(a.name, b.name) })
	return true
}

func TestEveryDriverPassesWhatItSupports(t *testing.T) {
	var args []string
	var chosen []driver
	for _, d := range drivers {
		if regexp.MustCompile(*driverPattern).MatchString(d.name) {
			if _, err := (harness.Command{Name: "sh", Args: []string{"-c", d.install}, Dir: harness.Root()}).Run(t.Context()); err != nil {
				t.Fatalf("installing %s: %v", d.name, err)
			}
			chosen, args = append(chosen, d), append(args, "--driver", d.command)
		}
	}
	onEachTarget(t, "matrix", append(args, "--run", *scenarioPattern), func(t *testing.T, target string, results *report.Report) {
		var bugs strings.Builder
		for i, client := range results.Clients {
			expectPasses(t, client, chosen[i].bugs)
			for _, r := range client.Results {
				if bug, ok := chosen[i].bugs[r.Scenario]; ok {
					fmt.Fprintf(&bugs, "\n- %s fails `%s`, on Kafka too: %s\n", client.Name, r.Scenario, bug)
				}
			}
		}
		if target == "three-brokers" && *driverPattern == "" && *scenarioPattern == "" && !t.Failed() {
			doctest.Section(t, filepath.Join(harness.Root(), "docs", "compat-suite.md"), "matrix", results.Markdown()+bugs.String())
		}
	})
}

func TestKafkasVerifiableClientsPass(t *testing.T) {
	command := func(class string) string {
		tool := harness.Tool(class)
		return tool.Name + " '" + strings.Join(tool.Args, "' '") + "'"
	}
	args := []string{"--verifiable-producer", command("VerifiableProducer"), "--verifiable-consumer", command("VerifiableConsumer")}
	onEachTarget(t, "verifiable", args, func(t *testing.T, _ string, results *report.Report) {
		expectPasses(t, results.Clients[0], nil)
	})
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
		case r.Status == report.Passed && known:
			t.Errorf("%s passes %s, which is listed as its bug", client.Name, r.Scenario)
		}
	}
}

// onEachTarget runs on one broker and on three, or on the real Kafka. The reports stay in bin/.
func onEachTarget(t *testing.T, name string, args []string, check func(t *testing.T, target string, results *report.Report)) {
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	on := func(target string, where ...string) {
		t.Run(target, func(t *testing.T) {
			path := filepath.Join(filepath.Dir(binary), name+"-"+target)
			// With failures that are listed as bugs the status is 1, so it is the report that decides.
			_, runErr := harness.Command{Name: binary, Dir: harness.Root(), Args: slices.Concat(
				[]string{"compat", "--timeout", "3m", "--json", path + ".json", "--html", path + ".html"}, where, args)}.Run(t.Context())
			var results report.Report
			text, err := os.ReadFile(path + ".json")
			if err != nil || json.Unmarshal(text, &results) != nil || (runErr != nil) != (results.Count(report.Failed) > 0) {
				t.Fatalf("no report that agrees with the exit status: %v, %v", err, runErr)
			}
			check(t, target, &results)
		})
	}
	if harness.Kind(os.Getenv("COMPAT_BROKER")) != harness.Kafka {
		on("one-broker", "--brokers", "1")
		on("three-brokers", "--brokers", "3")
		return
	}
	addr := harness.Serve(t, map[string]string{"log.cleaner.backoff.ms": "500"}).Addr
	checkOldestVersions(t, addr)
	on("kafka", "--broker", addr)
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
