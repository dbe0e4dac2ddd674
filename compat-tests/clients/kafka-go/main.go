// Command kafka-go is the driver for github.com/segmentio/kafka-go, as docs/drivers.md specifies.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// kafka-go can send the requests of transactions, but its Writer has no producer id. It comes without
// OAUTHBEARER, and never renews a login.
var library = godriver.Library{Name: "kafka-go", Module: "github.com/segmentio/kafka-go", Features: `
	produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
	assign subscribe seek commit auto_commit read_committed range roundrobin
	metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs
	list_groups group_offsets delete_group
	tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512`}

const (
	attempts = 100
	backoff  = 100 * time.Millisecond
)

var errorLogger = kafka.LoggerFunc(func(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) })

func main() {
	if err := library.Serve(os.Stdin, os.Stdout, new(driver).do); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type driver struct {
	admin    *kafka.Client
	writer   *kafka.Writer
	consumer *consumer
}

func (d *driver) do(r protocol.Request) (reply protocol.Reply, err error) {
	ctx := context.Background()
	switch r.Op {
	case protocol.Open:
		err = d.open(r)
	case protocol.Close:
		if d.writer != nil {
			err = d.writer.Close()
		} else if d.consumer != nil {
			err = d.consumer.close()
		}
	case protocol.Produce:
		reply.Positions, err = produce(ctx, d.writer, r.Records)
	case protocol.Assign, protocol.Seek:
		err = d.consumer.readFrom(r.Positions)
	case protocol.Subscribe:
		d.consumer.subscribe(r.Topics)
	case protocol.Poll:
		reply.Records = d.consumer.inbox.Poll(r.TimeoutMs)
	case protocol.Commit:
		err = d.consumer.commit(ctx, r.Positions)
	default:
		return administer(ctx, d.admin, r)
	}
	return reply, err
}

func (d *driver) open(r protocol.Request) error {
	secured, tlsErr := godriver.TLS(*r.Settings)
	login, saslErr := mechanism(*r.Settings)
	if err := errors.Join(tlsErr, saslErr); err != nil {
		return err
	}
	brokers := strings.Split(r.Bootstrap, ",")
	transport := &kafka.Transport{ClientID: r.Settings.ClientID, MetadataTTL: time.Second, TLS: secured, SASL: login}
	switch r.Role {
	case protocol.Producer:
		d.writer = newWriter(kafka.TCP(brokers...), transport, *r.Settings)
	case protocol.Consumer:
		dialer := &kafka.Dialer{ClientID: r.Settings.ClientID, Timeout: kafka.DefaultDialer.Timeout, TLS: secured, SASLMechanism: login}
		d.consumer = newConsumer(brokers, dialer, *r.Settings)
	default:
		d.admin = &kafka.Client{Addr: kafka.TCP(brokers...), Transport: transport}
	}
	return nil
}

func mechanism(s protocol.Settings) (sasl.Mechanism, error) {
	switch s.SASLMechanism {
	case protocol.Plain:
		return plain.Mechanism{Username: s.Username, Password: s.Password}, nil
	case protocol.ScramSHA256:
		return scram.Mechanism(scram.SHA256, s.Username, s.Password)
	case protocol.ScramSHA512:
		return scram.Mechanism(scram.SHA512, s.Username, s.Password)
	}
	return nil, nil
}
