package franz

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/compat/protocol"
)

// Client carries out commands. The zero value is ready for open.
type Client struct {
	// Overrides come after the options that the settings ask for.
	Overrides []kgo.Opt

	settings protocol.Settings
	options  []kgo.Opt
	kgo      *kgo.Client
	session  *kgo.GroupTransactSession // of a processor
}

// Do carries out one command.
func (c *Client) Do(r protocol.Request) (reply protocol.Reply, err error) {
	ctx := context.Background()
	switch r.Op {
	case protocol.Open:
		err = c.open(ctx, r)
	case protocol.Close:
		if c.kgo != nil {
			c.kgo.Close()
		}
	case protocol.Produce:
		reply.Positions, err = c.produce(ctx, r.Records)
	case protocol.BeginTransaction:
		if c.session != nil {
			return reply, c.session.Begin()
		}
		err = c.kgo.BeginTransaction()
	case protocol.CommitTransaction, protocol.AbortTransaction:
		err = c.endTransaction(ctx, r.Op == protocol.CommitTransaction)
	case protocol.Assign:
		at := byTopic(r.Positions, func(offset int64) kgo.Offset { return kgo.NewOffset().At(offset) })
		c.kgo, err = kgo.NewClient(append(c.options, kgo.ConsumePartitions(at))...)
	case protocol.Subscribe:
		err = c.subscribe(r.Topics)
	case protocol.Poll:
		reply.Records, err = c.poll(ctx, time.Duration(r.TimeoutMs)*time.Millisecond)
	case protocol.Seek:
		c.kgo.SetOffsets(byTopic(r.Positions, withoutEpoch))
	case protocol.Commit:
		err = c.commit(ctx, r.Positions)
	default:
		return administer(ctx, kadm.NewClient(c.kgo), r)
	}
	return reply, err
}

// A consumer is made later, since franz-go takes what to consume as an option.
func (c *Client) open(ctx context.Context, r protocol.Request) (err error) {
	login, err := loginOptions(*r.Settings)
	if err != nil {
		return err
	}
	c.settings, c.options = *r.Settings, slices.Concat(commonOptions(r.Bootstrap, *r.Settings), login, c.Overrides)
	if r.Role == protocol.Consumer || r.Role == protocol.Processor {
		return nil
	}
	if c.kgo, err = kgo.NewClient(c.options...); err == nil && c.settings.TransactionalID != "" {
		_, _, err = c.kgo.ProducerID(ctx)
	}
	return err
}

func (c *Client) subscribe(topics []string) (err error) {
	c.options = append(c.options, groupOptions(c.settings, topics)...)
	if c.settings.TransactionalID == "" {
		c.kgo, err = kgo.NewClient(c.options...)
	} else if c.session, err = kgo.NewGroupTransactSession(c.options...); err == nil {
		c.kgo = c.session.Client()
	}
	return err
}

func (c *Client) produce(ctx context.Context, records []protocol.Record) (positions []protocol.Position, err error) {
	var sent []*kgo.Record
	for _, r := range records {
		record := &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value}
		if r.Timestamp != protocol.Unset {
			record.Timestamp = time.UnixMilli(r.Timestamp)
		}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader(h))
		}
		sent = append(sent, record)
	}
	err = c.kgo.ProduceSync(ctx, sent...).FirstErr()
	for _, r := range sent {
		positions = append(positions, protocol.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset})
	}
	return positions, err
}

func (c *Client) endTransaction(ctx context.Context, commit bool) error {
	if c.session == nil {
		return c.kgo.EndTransaction(ctx, kgo.TransactionEndTry(commit))
	}
	committed, err := c.session.End(ctx, kgo.TransactionEndTry(commit))
	if err == nil && committed != commit {
		return errors.New("the transaction was aborted instead")
	}
	return err
}

func (c *Client) poll(ctx context.Context, timeout time.Duration) (records []protocol.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	fetches := c.kgo.PollFetches(ctx)
	fetches.EachError(func(_ string, _ int32, cause error) {
		// The library logs the end of a group session, and joins again.
		if _, rejoins := errors.AsType[*kgo.ErrGroupSession](cause); !rejoins && !errors.Is(cause, context.DeadlineExceeded) {
			err = cause
		}
	})
	for r := range fetches.RecordsAll() {
		record := protocol.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, protocol.Header(h))
		}
		records = append(records, record)
	}
	return records, err
}

func (c *Client) commit(ctx context.Context, positions []protocol.Position) (err error) {
	c.kgo.CommitOffsetsSync(ctx, byTopic(positions, withoutEpoch), func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, answer *kmsg.OffsetCommitResponse, cause error) {
		if err = cause; err != nil {
			return
		}
		for _, topic := range answer.Topics {
			for _, p := range topic.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	return err
}

func withoutEpoch(offset int64) kgo.EpochOffset { return kgo.EpochOffset{Epoch: -1, Offset: offset} }

func byTopic[O any](positions []protocol.Position, convert func(int64) O) map[string]map[int32]O {
	all := map[string]map[int32]O{}
	for _, p := range positions {
		if all[p.Topic] == nil {
			all[p.Topic] = map[int32]O{}
		}
		all[p.Topic][p.Partition] = convert(p.Offset)
	}
	return all
}
