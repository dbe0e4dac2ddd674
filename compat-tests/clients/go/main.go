//go:build compat

// Command go is franz-go as a process, which a test can kill. It does what Job.java and Client.java do.
//
//	job  BROKERS INPUT OUTPUT GROUP TRANSACTIONAL_ID
//	join BROKERS TOPIC KEY=VALUE...
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pause keeps each transaction open for long enough to be killed in.
const pause = 100 * time.Millisecond

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 3 {
		return fmt.Errorf("want a command, brokers and a topic, got %q", args)
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(args[1], ",")...),
		kgo.ConsumeTopics(args[2]),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil)),
	}
	switch {
	case args[0] == "job" && len(args) == 6:
		return job(options, args[3], args[4], args[5])
	case args[0] == "join":
		return join(options, args[3:])
	}
	return fmt.Errorf("unknown command %q", args)
}

func job(options []kgo.Opt, output, group, transactionalID string) error {
	session, err := kgo.NewGroupTransactSession(append(options,
		kgo.ConsumerGroup(group),
		kgo.TransactionalID(transactionalID),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.SessionTimeout(6*time.Second),
		kgo.HeartbeatInterval(500*time.Millisecond),
	)...)
	if err != nil {
		return err
	}
	ctx := context.Background()
	// This aborts what the last run left open, which would keep the group's offsets from being read.
	if _, _, err := session.Client().ProducerID(ctx); err != nil {
		return err
	}
	for {
		var copies []*kgo.Record
		for r := range session.PollFetches(ctx).RecordsAll() {
			copies = append(copies, &kgo.Record{Topic: output, Partition: r.Partition, Key: r.Key, Value: bytes.ToUpper(r.Value)})
		}
		if len(copies) == 0 {
			continue
		}
		if err := session.Begin(); err != nil {
			return err
		}
		written := session.ProduceSync(ctx, copies...).FirstErr() == nil
		if written {
			fmt.Println("written")
			time.Sleep(pause)
		}
		committed, err := session.End(ctx, kgo.TransactionEndTry(written))
		if err != nil {
			return err
		}
		if committed {
			fmt.Println("committed")
		}
	}
}

func join(options []kgo.Opt, settings []string) error {
	for _, setting := range settings {
		switch name, value, _ := strings.Cut(setting, "="); {
		case name == "group.id":
			options = append(options, kgo.ConsumerGroup(value))
		case name == "client.id":
			options = append(options, kgo.ClientID(value))
		case setting == "group.protocol=consumer":
			options = append(options, kgo.ServerSideBalancer())
		case setting == "group.protocol=classic":
			options = append(options, kgo.Balancers(kgo.RangeBalancer())) // which the other clients have by default
		case setting == "auto.offset.reset=earliest": // the default
		default:
			return fmt.Errorf("no franz-go option for %s", setting)
		}
	}
	consumer, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer consumer.Close()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	out := json.NewEncoder(os.Stdout)
	for ctx.Err() == nil {
		for r := range consumer.PollFetches(ctx).RecordsAll() {
			if err := out.Encode(map[string]any{"partition": r.Partition, "payload": string(r.Value)}); err != nil {
				return err
			}
		}
	}
	return nil
}
