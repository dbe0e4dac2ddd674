package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/klamm/klamm/internal/compat/protocol"
)

const maxLineBytes = 64 << 20

// consume starts a kcat that prints records until the client is closed.
func (c *client) consume(args ...string) error {
	cmd := c.command(append([]string{"-J", "-u"}, args...)...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.consumers = append(c.consumers, cmd)
	go func() {
		err := c.queue(output)
		if err != nil {
			_ = cmd.Process.Kill()
		}
		c.exits <- errors.Join(err, cmd.Wait())
	}()
	return nil
}

func (c *client) queue(output io.Reader) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		record, err := parseRecord(lines.Bytes())
		if err != nil {
			return fmt.Errorf("kcat printed %.200q: %w", lines.Bytes(), err)
		}
		c.records <- record
	}
	return lines.Err()
}

func (c *client) poll(timeout time.Duration) ([]protocol.Record, error) {
	select {
	case first := <-c.records:
		records := []protocol.Record{first}
		for range len(c.records) {
			records = append(records, <-c.records)
		}
		return records, nil
	case err := <-c.exits:
		go func() { c.exits <- err }() // stopConsumers counts it too
		return nil, errors.Join(errors.New("kcat has ended"), err)
	case <-time.After(timeout):
		return nil, nil
	}
}

func (c *client) stopConsumers() (err error) {
	for _, cmd := range c.consumers {
		err = errors.Join(err, cmd.Process.Signal(syscall.SIGTERM))
	}
	for left := len(c.consumers); left > 0; {
		select {
		case <-c.records:
		case exit := <-c.exits:
			err, left = errors.Join(err, exit), left-1
		}
	}
	c.consumers = nil
	return err
}

// parseRecord reads a line of kcat's JSON. Its strings hold raw bytes that need not be UTF-8, so each byte passes
// through the decoder as a character of its own.
func parseRecord(line []byte) (protocol.Record, error) {
	characters := make([]rune, len(line))
	for i, b := range line {
		characters[i] = rune(b)
	}
	var printed struct {
		Topic        string
		Partition    int32
		Offset, TS   int64
		Key, Payload *string
		Headers      []*string // names and values in turn
	}
	if err := json.Unmarshal([]byte(string(characters)), &printed); err != nil {
		return protocol.Record{}, err
	}
	record := protocol.Record{
		Topic: printed.Topic, Partition: printed.Partition, Offset: printed.Offset, Timestamp: printed.TS,
		Key: bytesOf(printed.Key), Value: bytesOf(printed.Payload),
	}
	for pair := range slices.Chunk(printed.Headers, 2) {
		record.Headers = append(record.Headers, protocol.Header{Key: string(bytesOf(pair[0])), Value: bytesOf(pair[1])})
	}
	return record, nil
}

func bytesOf(characters *string) []byte {
	if characters == nil {
		return nil
	}
	raw := []byte{}
	for _, c := range *characters {
		raw = append(raw, byte(c))
	}
	return raw
}
