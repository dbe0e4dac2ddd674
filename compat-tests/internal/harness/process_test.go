//go:build compat

package harness

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestFailuresSayWhy(t *testing.T) {
	for want, command := range map[string]Command{
		"make tools":             {Name: "no-such-tool"},
		"exit status 3\nbecause": {Name: "sh", Args: []string{"-c", "echo because >&2; exit 3"}},
	} {
		if _, err := command.Run(Context(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", command.Name, err, want)
		}
	}
}

func TestAwaitLineEndsWhenTheProcessDoes(t *testing.T) {
	p := Background(t, Command{Name: "printf", Args: []string{`noise\nready: yes\nset: half a li`}})
	if rest, err := p.AwaitLine(Context(t), "ready: "); rest != "yes" || err != nil {
		t.Errorf("got %q and %v, want yes", rest, err)
	}
	if rest, err := p.AwaitLine(t.Context(), "set: "); err == nil {
		t.Errorf("took %q for a whole line", rest)
	}
}

func TestUsageSeesMemoryAndCPU(t *testing.T) {
	const size = 16 << 20
	p := Background(t, Command{Name: "sh", Args: []string{"-c", `text=$(yes | head -c 16777216); echo full; sleep 600; exit`}})
	if _, err := p.AwaitLine(Context(t), "full"); err != nil {
		t.Fatal(err)
	}
	usage, err := p.Usage()
	if err != nil || usage.RSS < size || usage.PeakRSS < usage.RSS || usage.PeakRSS > 20*size || usage.CPU <= 0 {
		t.Errorf("got %+v and %v for a shell that holds %d bytes", usage, err, size)
	}
}

// The test binary runs itself as the parent. The grandchild holds a named pipe
// open, so reading the pipe ends exactly when the grandchild does.
func TestGrandchildrenDieWithAKilledTest(t *testing.T) {
	if pipe := os.Getenv("HARNESS_TEST_PIPE"); pipe != "" {
		Run(t, Command{Name: "sh", Args: []string{"-c", `sleep 600 >"$0" & wait`, pipe}})
		return
	}
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	parent := Background(t, Command{Name: os.Args[0], Args: []string{"-test.run", t.Name()}, Env: []string{"HARNESS_TEST_PIPE=" + path}})
	pipe, err := os.Open(path) // returns when the grandchild has opened it
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()

	parent.Kill()

	closed := make(chan error, 1)
	go func() {
		_, err := pipe.Read(make([]byte, 1))
		closed <- err
	}()
	select {
	case err := <-closed:
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	case <-Context(t).Done():
		t.Fatal("the grandchild is still alive")
	}
}
