// Package child runs a shell command that speaks in lines, and leaves none of its processes behind.
package child

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	maxLineBytes   = 64 << 20
	maxStderrBytes = 8 << 10

	// drainTime bounds the wait for output that a process which escaped its group holds open.
	drainTime = time.Second
)

// Process is a running command.
type Process struct {
	stdin    io.WriteCloser
	stdout   *os.File
	stderr   tail
	killTree func()

	lines   chan []byte
	readErr error // set before lines is closed
	exited  chan struct{}
	exitErr error // set before exited is closed
	killed  chan struct{}
	kill    sync.Once
}

// Start runs the command in the system's shell, with args appended. They must need no quoting.
func Start(command string, args ...string) (*Process, error) {
	cmd := shell(strings.Join(append([]string{command}, args...), " "))
	// Wait would close a StdoutPipe before its last lines are read.
	stdout, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer write.Close()
	p := &Process{stdout: stdout, lines: make(chan []byte), exited: make(chan struct{}), killed: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = write, &p.stderr, drainTime
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	killTree, err := startTree(cmd)
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	p.killTree = sync.OnceFunc(killTree)
	go p.read()
	go func() {
		p.exitErr = cmd.Wait()
		p.killTree()
		close(p.exited)
	}()
	return p, nil
}

func (p *Process) read() {
	defer close(p.lines)
	scanner := bufio.NewScanner(p.stdout)
	scanner.Buffer(nil, maxLineBytes)
	for scanner.Scan() {
		select {
		case p.lines <- bytes.Clone(scanner.Bytes()):
		case <-p.killed:
			return
		}
	}
	if p.readErr = scanner.Err(); errors.Is(p.readErr, bufio.ErrTooLong) {
		p.readErr = fmt.Errorf("it printed a line of more than %d MiB", maxLineBytes>>20)
	}
}

// Send writes a line. A process that has ended shows in Next, with its exit status.
func (p *Process) Send(ctx context.Context, line []byte) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		_, _ = p.stdin.Write(append(line, '\n'))
	}()
	select {
	case <-written:
	case <-ctx.Done():
	}
}

// ErrFinished is what Next returns after the last line of a process that has exited with status 0.
var ErrFinished = errors.New("it exited with status 0")

// Next returns the next line of standard output.
func (p *Process) Next(ctx context.Context) ([]byte, error) {
	select {
	case line, ok := <-p.lines:
		if ok {
			return line, nil
		}
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if p.readErr != nil {
		return nil, p.readErr
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
		return nil, errors.New("it closed its standard output")
	}
	if p.exitErr != nil {
		return nil, fmt.Errorf("it ended: %w", p.exitErr)
	}
	return nil, ErrFinished
}

// Kill ends the process and its children, and waits. It may be called again.
func (p *Process) Kill() {
	p.kill.Do(func() {
		close(p.killed)
		p.killTree()
		<-p.exited
		p.stdout.Close()
	})
}

// Stderr returns the end of what the process has written to standard error.
func (p *Process) Stderr() string {
	p.stderr.mu.Lock()
	defer p.stderr.mu.Unlock()
	return strings.ToValidUTF8(string(p.stderr.text), "\uFFFD")
}

type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-maxStderrBytes):]
	return len(b), nil
}
