// Command sarama is the driver for github.com/IBM/sarama, as docs/drivers.md specifies.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/IBM/sarama"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

var library = godriver.Library{Name: "sarama", Module: "github.com/IBM/sarama", Features: `
	produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
	idempotence transactions transactional_offsets assign subscribe seek commit auto_commit read_committed
	range roundrobin sticky cooperative-sticky static_membership
	metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
	list_groups group_offsets delete_group
	tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER reauthentication`}

func main() {
	sarama.Logger = slog.NewLogLogger(slog.Default().Handler(), slog.LevelInfo)
	if err := library.Serve(os.Stdin, os.Stdout, new(driver).do); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type driver struct {
	client   sarama.Client
	admin    sarama.ClusterAdmin
	producer sarama.SyncProducer
	consumer *consumer
}

func (d *driver) do(r protocol.Request) (reply protocol.Reply, err error) {
	switch r.Op {
	case protocol.Open:
		err = d.open(r)
	case protocol.Close:
		err = d.close()
	case protocol.Produce:
		reply.Positions, err = produce(d.producer, r.Records)
	case protocol.BeginTransaction:
		err = d.producer.BeginTxn()
	case protocol.CommitTransaction:
		err = d.commitTransaction(r.Positions)
	case protocol.AbortTransaction:
		err = d.producer.AbortTxn()
	case protocol.Assign, protocol.Seek:
		err = d.consumer.readFrom(r.Positions)
	case protocol.Subscribe:
		err = d.consumer.subscribe(r.Topics)
	case protocol.Poll:
		reply.Records = d.consumer.inbox.Poll(r.TimeoutMs)
	case protocol.Commit:
		err = d.consumer.commit(d.admin, r.Positions)
	default:
		return d.administer(r)
	}
	return reply, err
}

func (d *driver) open(r protocol.Request) (err error) {
	config, err := configure(*r.Settings)
	if err != nil {
		return err
	}
	if d.client, err = sarama.NewClient(strings.Split(r.Bootstrap, ","), config); err != nil {
		return err
	}
	if r.Role == protocol.Consumer || r.Role == protocol.Processor {
		if d.consumer, err = newConsumer(d.client, r.Settings.Group); err != nil {
			return err
		}
	}
	if r.Role == protocol.Producer || r.Role == protocol.Processor {
		d.producer, err = sarama.NewSyncProducerFromClient(d.client)
	} else {
		d.admin, err = sarama.NewClusterAdminFromClient(d.client)
	}
	return err
}

func (d *driver) close() (err error) {
	if d.consumer != nil {
		err = d.consumer.close()
	}
	if d.producer != nil {
		err = errors.Join(err, d.producer.Close())
	}
	return errors.Join(err, d.client.Close())
}

func (d *driver) commitTransaction(positions []protocol.Position) error {
	if len(positions) > 0 {
		offsets := map[string][]*sarama.PartitionOffsetMetadata{}
		for _, p := range positions {
			offsets[p.Topic] = append(offsets[p.Topic], &sarama.PartitionOffsetMetadata{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: -1})
		}
		if err := d.producer.AddOffsetsToTxn(offsets, d.consumer.groupID); err != nil {
			return err
		}
	}
	return d.producer.CommitTxn()
}
