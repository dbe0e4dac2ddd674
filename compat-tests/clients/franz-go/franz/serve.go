// Package franz is the franz-go driver. It is a package so that the runner's tests can make faulty drivers of it.
package franz

import (
	"io"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

const features = `produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
	idempotence transactions transactional_offsets assign subscribe seek commit auto_commit read_committed
	range roundrobin sticky cooperative-sticky static_membership consumer_protocol
	metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
	list_groups group_offsets delete_group
	tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER reauthentication`

// Serve says hello, and answers commands until the input ends.
func Serve(in io.Reader, out io.Writer, do func(protocol.Request) (protocol.Reply, error)) error {
	return godriver.Library{Name: "franz-go", Module: "github.com/twmb/franz-go", Features: features}.Serve(in, out, do)
}
