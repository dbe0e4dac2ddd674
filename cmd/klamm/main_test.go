package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"klamm": main}) }

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await-ready": awaitReady},
	})
}

// awaitReady waits for the ready line to appear in a file, and puts its address in $ADDR.
func awaitReady(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); <-time.After(5 * time.Millisecond) {
		output, _ := os.ReadFile(ts.MkAbs(args[0]))
		if addr, ok := strings.CutPrefix(string(output), "klamm ready on "); ok && strings.HasSuffix(addr, "\n") {
			ts.Setenv("ADDR", strings.TrimSpace(addr))
			return
		}
	}
	ts.Fatalf("no ready line in %s", args[0])
}
