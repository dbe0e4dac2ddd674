// Command kafka-go is the driver for github.com/segmentio/kafka-go, as docs/drivers.md specifies.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// kafka-go can send the requests of transactions, but its Writer has no producer id.
var library = godriver.Library{Name: "kafka-go", Module: "github.com/segmentio/kafka-go", Features: `
	produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
	assign subscribe seek commit auto_commit read_committed range roundrobin
	metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs
	list_groups group_offsets delete_group`}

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
		d.open(r)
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

func (d *driver) open(r protocol.Request) {
	brokers := strings.Split(r.Bootstrap, ",")
	transport := &kafka.Transport{ClientID: r.Settings.ClientID, MetadataTTL: time.Second}
	switch r.Role {
	case protocol.Producer:
		d.writer = newWriter(kafka.TCP(brokers...), transport, *r.Settings)
	case protocol.Consumer:
		d.consumer = newConsumer(brokers, *r.Settings)
	default:
		d.admin = &kafka.Client{Addr: kafka.TCP(brokers...), Transport: transport}
	}
}
