package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/klamm/klamm/compat-tests/clients/internal/godriver"
	"github.com/klamm/klamm/internal/compat/protocol"
)

// client starts kcat as often as it takes: each run of it has one mode, and mostly one topic.
type client struct {
	flags    []string // of every run
	settings protocol.Settings

	transaction *transaction
	consumers   []*exec.Cmd
	records     chan protocol.Record
	exits       chan error // one from each consumer
}

func newClient(old bool) *client {
	// -E lets it outlast a time when no broker is up, and -m gives a request a minute.
	c := &client{flags: []string{"-E", "-m", "60"}, records: make(chan protocol.Record, 1000), exits: make(chan error)}
	if old {
		c.set("api.version.request", false)
		c.set("broker.version.fallback", "0.9.0.1")
	}
	return c
}

func (c *client) do(r protocol.Request) (reply protocol.Reply, err error) {
	switch r.Op {
	case protocol.Open:
		c.open(r)
	case protocol.Close:
		err = c.close()
	case protocol.Produce:
		err = c.produce(r.Records)
	case protocol.BeginTransaction: // kcat begins one when it starts, for which it needs the topic
	case protocol.CommitTransaction, protocol.AbortTransaction:
		err = c.endTransaction(r.Op == protocol.CommitTransaction)
	case protocol.Assign:
		for _, at := range r.Positions {
			err = errors.Join(err, c.consume("-C", "-t", at.Topic, "-p", fmt.Sprint(at.Partition), "-o", fmt.Sprint(at.Offset)))
		}
	case protocol.Subscribe:
		err = c.consume(append([]string{"-G", c.settings.Group}, r.Topics...)...)
	case protocol.Poll:
		reply.Records, err = c.poll(time.Duration(r.TimeoutMs) * time.Millisecond)
	case protocol.Metadata:
		reply.Leaders, err = c.leaders(r.Topic)
	case protocol.ListOffsets:
		reply.Positions, err = c.offsets(r.Topic, r.Timestamp)
	default:
		err = godriver.Unsupported("no command " + r.Op)
	}
	return reply, err
}

func (c *client) set(property string, value any) {
	c.flags = append(c.flags, "-X", fmt.Sprintf("%s=%v", property, value))
}

func (c *client) open(r protocol.Request) {
	s := *r.Settings
	c.settings, c.flags = s, append(c.flags, "-b", r.Bootstrap)
	for property, value := range map[string]any{
		"client.id":                     s.ClientID,
		"topic.acks":                    s.Acks,
		"compression.codec":             s.Compression,
		"enable.idempotence":            s.Idempotent,
		"transactional.id":              s.TransactionalID,
		"message.max.bytes":             int(s.MaxRecordBytes),
		"topic.auto.offset.reset":       s.OffsetReset,
		"isolation.level":               s.Isolation,
		"partition.assignment.strategy": s.Assignor,
		"group.instance.id":             s.InstanceID,
		"session.timeout.ms":            s.SessionTimeoutMs,
		"heartbeat.interval.ms":         s.HeartbeatMs,
		"security.protocol":             securityProtocol(s),
		"ssl.ca.location":               s.CAFile,
		"ssl.certificate.location":      s.CertificateFile,
		"ssl.key.location":              s.KeyFile,
		"sasl.mechanism":                s.SASLMechanism,
		"sasl.username":                 s.Username,
		"sasl.password":                 s.Password,
		"topic.message.timeout.ms":      s.GiveUpMs,
	} {
		if value != "" && value != 0 && value != false {
			c.set(property, value)
		}
	}
	if r.Role == protocol.Consumer {
		c.set("fetch.wait.max.ms", 100)
		if s.MaxRecordBytes > 0 {
			c.set("fetch.message.max.bytes", s.MaxRecordBytes)
		}
		// kcat takes enable.auto.commit for the topic's property of that name, which groups ignore.
		c.set("enable.auto.offset.store", s.AutoCommit)
	}
}

func securityProtocol(s protocol.Settings) string {
	name := "PLAINTEXT"
	if s.CAFile != "" {
		name = "SSL"
	}
	if s.SASLMechanism != "" {
		return "SASL_" + name
	}
	return name
}

func (c *client) close() error {
	return errors.Join(c.endTransaction(false), c.stopConsumers())
}

func (c *client) command(args ...string) *exec.Cmd {
	cmd := exec.Command("kcat", slices.Concat(c.flags, args)...)
	cmd.Stderr = os.Stderr
	return cmd
}

func (c *client) leaders(topic string) ([]int32, error) {
	text, err := c.command("-L", "-J", "-t", topic).Output()
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Topics []struct{ Partitions []struct{ Leader int32 } }
	}
	if err := json.Unmarshal(text, &metadata); err != nil {
		return nil, err
	}
	var leaders []int32
	for _, t := range metadata.Topics {
		for _, p := range t.Partitions {
			leaders = append(leaders, p.Leader)
		}
	}
	return leaders, nil
}

func (c *client) offsets(topic string, timestamp int64) ([]protocol.Position, error) {
	leaders, err := c.leaders(topic)
	if err != nil {
		return nil, err
	}
	args := []string{"-Q"}
	for partition := range leaders {
		args = append(args, "-t", fmt.Sprintf("%s:%d:%d", topic, partition, timestamp))
	}
	text, err := c.command(args...).Output()
	if err != nil {
		return nil, err
	}
	var positions []protocol.Position
	for line := range strings.Lines(string(text)) {
		var at protocol.Position
		if _, err := fmt.Sscanf(line, "%s [%d] offset %d\n", &at.Topic, &at.Partition, &at.Offset); err != nil {
			return nil, fmt.Errorf("kcat printed %q: %w", line, err)
		}
		positions = append(positions, at)
	}
	return positions, nil
}
