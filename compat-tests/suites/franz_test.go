//go:build compat && slow

package suites

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

const kgo = "github.com/twmb/franz-go/pkg/kgo"

// expectedSkip matches the only reasons for which a test may skip itself. Produce v2 is advertised, as by Kafka. The
// test of OAUTHBEARER logs in with an unsigned token, which Klamm never takes.
var expectedSkip = regexp.MustCompile(`broker (does not support share groups|still takes produce v2)|skipping OAUTHBEARER`)

// unchecked is what a test logs when it passes without having checked its records.
const unchecked = "skipping validation"

func TestFranzGo(t *testing.T) {
	names := integrationTests(t, "getSeedBrokers")
	c := harness.ServeCluster(t, harness.ClusterOptions{})
	runTests(t, names, "KGO_SEEDS="+c.Bootstrap(), "KGO_TEST_RF=3")
}

// The broker is always Klamm, since Kafka does not take SCRAM's first users from a setting.
func TestFranzGoLogsIn(t *testing.T) {
	names := integrationTests(t, "scramSeeds", "oauthSeeds")
	b := harness.ServeKind(t, harness.Klamm, map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT",
		"sasl.enabled.mechanisms":        "SCRAM-SHA-256",
		"sasl.jaas.config":               `org.apache.kafka.common.security.scram.ScramLoginModule required user_alice="secret";`,
	})
	runTests(t, names, "KGO_TEST_SCRAM_SEEDS="+b.Addr, "KGO_TEST_SCRAM=alice:secret")
}

func runTests(t *testing.T, names []string, env ...string) {
	output, err := harness.Command{
		Name: "go",
		Args: []string{"test", "-json", "-count=1", "-vet=off", "-timeout=1h", "-run=^(" + strings.Join(names, "|") + ")$", kgo},
		Dir:  harness.Root(),
		Env:  append(env, "KGO_LOG_LEVEL=none"),
	}.Run(t.Context())
	results := parseResults(t, output.Stdout)

	counts := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		r := results[name]
		switch {
		case r.action == "skip" && expectedSkip.MatchString(r.output):
			counts["skipped"]++
			t.Logf("skipped: %s: %s", name, expectedSkip.FindString(r.output))
		case r.action != "pass" || strings.Contains(r.output, unchecked):
			counts["failed"]++
			t.Errorf("%s ended with %q:\n%s", name, r.action, proctest.Tail(r.output))
		case !r.parent:
			counts["passed"]++
		}
	}
	for _, name := range names {
		if results[name] == nil {
			t.Errorf("%s has not run", name)
		}
	}
	if err != nil && counts["failed"] == 0 {
		t.Error(err)
	}
	t.Logf("%d passed, %d failed, %d skipped", counts["passed"], counts["failed"], counts["skipped"])
}

type result struct {
	action string // "pass", "fail" or "skip"; empty if it never ended
	output string
	parent bool // its subtests are counted in its place
}

// parseResults reads the output of `go test -json`.
func parseResults(t *testing.T, output string) map[string]*result {
	results := map[string]*result{}
	for line := range strings.Lines(output) {
		var event struct{ Action, Test, Output string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		if event.Action == "run" {
			results[event.Test] = &result{}
			for name, r := range results {
				r.parent = r.parent || strings.HasPrefix(event.Test, name+"/")
			}
		}
		if r := results[event.Test]; r != nil {
			r.output += event.Output
			if slices.Contains([]string{"pass", "fail", "skip"}, event.Action) {
				r.action = event.Action
			}
		}
	}
	return results
}

// integrationTests names the tests that ask one of the sources for a broker's address, however indirectly. Those that
// ask none are franz-go's unit tests, which would pass whatever the broker did.
func integrationTests(t *testing.T, sources ...string) (names []string) {
	folder := harness.Run(t, harness.Command{Name: "go", Args: []string{"list", "-f", "{{.Dir}}", kgo}, Dir: harness.Root()}).Stdout
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(folder), "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	users := map[string][]string{} // for each name, the functions that mention it
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok && function.Name.Name != "init" {
				for node := range ast.Preorder(function.Body) {
					if name, ok := node.(*ast.Ident); ok {
						users[name.Name] = append(users[name.Name], function.Name.Name)
					}
				}
			}
		}
	}
	reached := slices.Clone(sources)
	for i := 0; i < len(reached); i++ {
		for _, user := range users[reached[i]] {
			if !slices.Contains(reached, user) {
				reached = append(reached, user)
			}
		}
	}
	names = slices.DeleteFunc(reached, func(name string) bool { return !strings.HasPrefix(name, "Test") || name == "TestMain" })
	if len(names) == 0 {
		t.Fatalf("found no integration test in %s", folder)
	}
	return names
}
