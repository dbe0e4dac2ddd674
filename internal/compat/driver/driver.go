// Package driver is the runner's end of the conversation with one driver process.
package driver

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/klamm/klamm/internal/compat/child"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// Driver is a process that has said hello. It takes one call at a time, and none after an error.
type Driver struct {
	Hello protocol.Hello

	process *child.Process
	lastID  int
}

// Greet reads a new process's hello.
func Greet(ctx context.Context, process *child.Process) (*Driver, error) {
	d := &Driver{process: process}
	line, err := d.read(ctx, &d.Hello)
	switch {
	case err != nil:
		return nil, err
	case d.Hello.Protocol == 0 || d.Hello.Name == "":
		return nil, fmt.Errorf("it printed a line with no protocol or no name: %.200q", line)
	case d.Hello.Protocol != protocol.Version:
		return nil, fmt.Errorf("it speaks protocol %d, and this klamm speaks %d", d.Hello.Protocol, protocol.Version)
	}
	return d, nil
}

// Call sends a command and reads its reply. An error is the driver's fault; the library's errors are in the reply.
func (d *Driver) Call(ctx context.Context, request protocol.Request) (protocol.Reply, error) {
	d.lastID++
	request.ID = d.lastID
	var reply protocol.Reply
	line, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	d.process.Send(ctx, line)
	if line, err = d.read(ctx, &reply); err != nil {
		return reply, err
	}
	if reply.ID != request.ID {
		return reply, fmt.Errorf("it printed a line without id %d: %.200q", request.ID, line)
	}
	return reply, nil
}

func (d *Driver) read(ctx context.Context, into any) ([]byte, error) {
	line, err := d.process.Next(ctx)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(line, into); err != nil {
		return nil, fmt.Errorf("it printed %.200q, which is not of the protocol: %w", line, err)
	}
	return line, nil
}
