package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
)

func TestMain(m *testing.M) {
	commands := map[string]func(){"klamm": main}
	for _, name := range []string{
		"kafka-topics", "kafka-topics.sh", "kafka-broker-api-versions", "kafka-cluster.sh", "kafka-storage", "kafka-console-producer.sh",
		"kafka-console-consumer.sh", "kafka-consumer-groups", "kafka-configs", "cub",
	} {
		commands[name] = main
	}
	testscript.Main(m, commands)
}

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await-ready": awaitReady, "await-text": awaitText},
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

func TestEveryCommandShowsAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !cmd.Hidden && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("the help of %s has no example of it", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(rootCommand())
}

// awaitReady waits for the ready line to appear in a file, and puts its address in $ADDR.
func awaitReady(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("ADDR", await(ts, args[0], `\Aklamm ready on (.*)\n`)[1])
}

// awaitText waits until a file matches a pattern, and puts its last group in $FOUND.
func awaitText(ts *testscript.TestScript, _ bool, args []string) {
	found := await(ts, args[0], args[1])
	ts.Setenv("FOUND", found[len(found)-1])
}

func await(ts *testscript.TestScript, file, pattern string) []string {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); <-time.After(5 * time.Millisecond) {
		output, _ := os.ReadFile(ts.MkAbs(file))
		if found := regexp.MustCompile(pattern).FindStringSubmatch(string(output)); found != nil {
			return found
		}
	}
	ts.Fatalf("%s never matched %s", file, pattern)
	return nil
}
