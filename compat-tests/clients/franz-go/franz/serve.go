// Package franz is the franz-go driver. It is a package so that the runner's tests can make faulty drivers of it.
package franz

import (
	"encoding/json"
	"errors"
	"io"
	"runtime/debug"
	"strings"

	"github.com/klamm/klamm/internal/compat/protocol"
)

const features = `produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
	idempotence transactions transactional_offsets assign subscribe seek commit auto_commit read_committed
	range roundrobin sticky cooperative-sticky static_membership consumer_protocol
	metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
	list_groups group_offsets delete_group`

// Serve says hello, and answers commands until the input ends.
func Serve(in io.Reader, out io.Writer, do func(protocol.Request) (protocol.Reply, error)) error {
	hello := protocol.Hello{Protocol: protocol.Version, Name: "franz-go", Version: version()}
	for f := range strings.FieldsSeq(features) {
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
		if reply.ID = request.ID; err != nil {
			reply.Error = err.Error()
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/twmb/franz-go" {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return ""
}
