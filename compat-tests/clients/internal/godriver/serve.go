// Package godriver is what the drivers in Go have in common. It imports no client library.
package godriver

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"runtime/debug"
	"strings"

	"github.com/klamm/klamm/internal/compat/protocol"
)

// Library is what a driver says of itself. Without a Version it has that of Module in the build. Features are
// separated by white space.
type Library struct{ Name, Version, Module, Features string }

// Unsupported is the error of a command that the library cannot do.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// Serve says hello, and answers commands until the input ends.
func (l Library) Serve(in io.Reader, out io.Writer, do func(protocol.Request) (protocol.Reply, error)) error {
	hello := protocol.Hello{Protocol: protocol.Version, Name: l.Name, Version: cmp.Or(l.Version, l.moduleVersion())}
	for f := range strings.FieldsSeq(l.Features) {
		hello.Features = append(hello.Features, protocol.Feature(f))
	}
	requests, replies := json.NewDecoder(in), json.NewEncoder(out)
	if err := replies.Encode(hello); err != nil {
		return err
	}
	for {
		var request protocol.Request
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := do(request)
		reply.ID = request.ID
		if why, ok := errors.AsType[Unsupported](err); ok {
			reply.Unsupported = string(why)
		} else if err != nil {
			reply.Error = err.Error()
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}

func (l Library) moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == l.Module {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return ""
}
