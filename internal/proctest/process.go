//go:build compat

// Package proctest runs other programs for tests. No process outlives the program that started it.
package proctest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// stopTimeout is how long a process has to obey SIGTERM.
	stopTimeout = time.Minute
	// quotedBytes is how much of a process's output an error or a test log quotes.
	quotedBytes = 8 << 10
)

// Command describes a program to run.
type Command struct {
	Name  string
	Args  []string
	Dir   string    // empty for the current folder
	Env   []string  // added to our own environment
	Stdin io.Reader // nil for none
}

// Output is what a process has printed.
type Output struct{ Stdout, Stderr string }

// Run runs the command to its end, or kills it when ctx ends. An exit status
// other than 0 is an error, which quotes the standard error.
func (c Command) Run(ctx context.Context) (Output, error) {
	p, err := c.Start()
	if err != nil {
		return Output{}, err
	}
	defer p.Kill()
	err = p.Wait(ctx)
	return p.Output(), err
}

// Usage is what a process costs.
type Usage struct {
	RSS     int64         // resident bytes now
	PeakRSS int64         // the most so far; only Linux tells, and elsewhere it is RSS
	CPU     time.Duration // user and system
	// Compiling is the part of CPU that a JVM has spent on compiling. Only Linux tells.
	Compiling time.Duration
}

// Process is a started command. It is safe for concurrent use.
type Process struct {
	cmd            *exec.Cmd
	started        time.Time
	stdout, stderr transcript
	killGroup      func()
	exited         chan struct{}
	exitErr        error // set before exited is closed
}

// Start starts the command in a process group of its own.
func (c Command) Start() (*Process, error) {
	group, killGroup, err := startGroup()
	if err != nil {
		return nil, fmt.Errorf("making a process group: %w", err)
	}
	p := &Process{cmd: exec.Command(c.Name, c.Args...), killGroup: killGroup, exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = c.Dir, append(os.Environ(), c.Env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.Stdin, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	p.started = time.Now()
	if err := p.cmd.Start(); err != nil {
		killGroup()
		if errors.Is(err, exec.ErrNotFound) {
			err = fmt.Errorf("%w (%s)", err, InstallHint)
		}
		return nil, err
	}
	go func() {
		p.exitErr = p.cmd.Wait()
		killGroup()
		close(p.exited)
	}()
	return p, nil
}

// startGroup makes a process group, led by a shell that kills the whole group
// when its standard input closes. The system closes it if we die, so nothing
// is left behind by a test that panics, times out or is killed.
func startGroup() (id int, kill func(), err error) {
	leader := exec.Command("sh", "-c", "read -r line; kill -KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return 0, nil, err
	}
	if err := leader.Start(); err != nil {
		return 0, nil, err
	}
	return leader.Process.Pid, sync.OnceFunc(func() {
		_ = lifeline.Close()
		_ = leader.Wait() // it dies with its group
	}), nil
}

// Output returns everything printed so far.
func (p *Process) Output() Output {
	return Output{Stdout: p.stdout.String(), Stderr: p.stderr.String()}
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Started returns when the process was started.
func (p *Process) Started() time.Time { return p.started }

// Exited returns a channel that is closed once the process is gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Signal sends a signal to the process, and not to its children.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// ID returns the process's id.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// String returns the command line.
func (p *Process) String() string { return p.cmd.String() }

// AwaitLine waits for a whole line of standard output that starts with prefix,
// and returns the rest of the first such line.
func (p *Process) AwaitLine(ctx context.Context, prefix string) (string, error) {
	for {
		running, grown := p.Running(), p.stdout.grown()
		for line := range strings.Lines(p.stdout.String()) {
			if rest, found := strings.CutPrefix(line, prefix); found && strings.HasSuffix(rest, "\n") {
				return strings.TrimSuffix(rest, "\n"), nil
			}
		}
		if !running {
			return "", p.Failure(fmt.Errorf("ended (%v) before it printed %q", p.cmd.ProcessState, prefix))
		}
		select {
		case <-grown:
		case <-p.exited:
		case <-ctx.Done():
			return "", p.Failure(fmt.Errorf("has not printed %q: %w", prefix, ctx.Err()))
		}
	}
}

// Wait waits for the process to exit. A status other than 0 is an error.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		if p.exitErr != nil {
			return p.Failure(p.exitErr)
		}
		return nil
	case <-ctx.Done():
		return p.Failure(fmt.Errorf("still running: %w", ctx.Err()))
	}
}

// Stop sends SIGTERM and waits. A status other than 0 is an error, and so is a
// process that has to be killed.
func (p *Process) Stop() error {
	defer p.Kill()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // if it has exited already, Wait says how
	return p.Wait(ctx)
}

// Kill sends SIGKILL to the process and its children, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has exited
	p.killGroup()
	<-p.exited
}

// Failure returns an error that names the process and quotes its standard error.
func (p *Process) Failure(cause error) error {
	return fmt.Errorf("%s: %w\n%s", p.cmd, cause, Tail(p.stderr.String()))
}

// Tail returns as much of the end of an output as is worth quoting.
func Tail(text string) string {
	return text[max(0, len(text)-quotedBytes):]
}

// transcript collects one output stream, and can be read while it grows.
type transcript struct {
	mu      sync.Mutex
	text    strings.Builder
	waiting chan struct{} // closed by the next write
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting != nil {
		close(t.waiting)
		t.waiting = nil
	}
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// grown returns a channel that the next write closes.
func (t *transcript) grown() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting == nil {
		t.waiting = make(chan struct{})
	}
	return t.waiting
}
