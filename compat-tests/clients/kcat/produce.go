package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// These separate kcat's input.
const (
	endOfKey    = "<end-of-the-key>"
	endOfRecord = "<end-of-the-record>"
)

// run is neighbouring records that one kcat can send, since they need the same flags.
type run struct {
	flags []string
	input []byte
	count int
}

func (c *client) produce(records []protocol.Record) error {
	var runs []*run
	for _, r := range records {
		flags, err := flagsFor(r)
		if err != nil {
			return err
		}
		if len(runs) == 0 || !slices.Equal(flags, runs[len(runs)-1].flags) {
			runs = append(runs, &run{flags: flags})
		}
		runs[len(runs)-1].add(r)
	}
	for _, r := range runs {
		if err := c.send(r); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) add(record protocol.Record) {
	if record.Key != nil || record.Value == nil {
		r.input = append(append(r.input, record.Key...), endOfKey...)
	}
	r.input = append(append(r.input, record.Value...), endOfRecord...)
	r.count++
}

func flagsFor(r protocol.Record) ([]string, error) {
	if r.Timestamp != protocol.Unset {
		return nil, godriver.Unsupported("kcat cannot set a timestamp")
	}
	if len(r.Key)+len(r.Value) == 0 && (r.Key == nil) != (r.Value == nil) {
		return nil, godriver.Unsupported("kcat cannot mix null and empty in one record")
	}
	flags := []string{"-P", "-K", endOfKey, "-D", endOfRecord, "-t", r.Topic, "-p", fmt.Sprint(r.Partition)}
	if r.Value == nil {
		flags = append(flags, "-Z")
	}
	for _, h := range r.Headers {
		switch {
		case slices.Contains(h.Value, 0):
			return nil, godriver.Unsupported("kcat takes headers as arguments, which cannot hold a zero byte")
		case h.Value == nil:
			flags = append(flags, "-H", h.Key)
		default:
			flags = append(flags, "-H", h.Key+"="+string(h.Value))
		}
	}
	return flags, nil
}

func (c *client) send(r *run) (err error) {
	if c.settings.TransactionalID == "" {
		cmd := c.command(r.flags...)
		cmd.Stdin = bytes.NewReader(r.input)
		return cmd.Run()
	}
	if c.transaction == nil {
		if c.transaction, err = c.beginTransaction(r.flags); err != nil {
			return err
		}
	}
	return c.transaction.send(r)
}

// transaction is a kcat whose input is still open. It commits when that ends, and aborts if it had a signal first.
type transaction struct {
	flags []string
	cmd   *exec.Cmd
	input io.WriteCloser
	log   *bufio.Scanner
}

// While kcat waits for input it reports no deliveries, so they are taken from librdkafka's debug log.
var batchDelivered = regexp.MustCompile(`MessageSet with (\d+) message\(s\) .* delivered$`)

func (c *client) beginTransaction(flags []string) (*transaction, error) {
	cmd := c.command(append([]string{"-d", "msg"}, flags...)...)
	cmd.Stderr = nil
	input, inputErr := cmd.StdinPipe()
	log, logErr := cmd.StderrPipe()
	if err := errors.Join(inputErr, logErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &transaction{flags, cmd, input, bufio.NewScanner(io.TeeReader(log, os.Stderr))}, nil
}

func (t *transaction) send(r *run) error {
	if !slices.Equal(r.flags, t.flags) {
		return godriver.Unsupported("a transaction of kcat has one topic, and one set of headers")
	}
	// kcat reads whole blocks of 1 KiB. Empty records, which it skips, fill the last.
	if _, err := t.input.Write(append(r.input, strings.Repeat(endOfRecord, 1024/len(endOfRecord)+1)...)); err != nil {
		return err
	}
	for left := r.count; left > 0; {
		if !t.log.Scan() {
			return fmt.Errorf("kcat ended with %d records to go", left)
		}
		if match := batchDelivered.FindStringSubmatch(t.log.Text()); match != nil {
			delivered, _ := strconv.Atoi(match[1])
			left -= delivered
		}
	}
	return nil
}

func (c *client) endTransaction(commit bool) (err error) {
	t := c.transaction
	if t == nil {
		return nil
	}
	c.transaction = nil
	if !commit {
		err = t.cmd.Process.Signal(syscall.SIGTERM)
	}
	err = errors.Join(err, t.input.Close())
	for t.log.Scan() {
		// Reading passes the log on.
	}
	return errors.Join(err, t.cmd.Wait())
}
