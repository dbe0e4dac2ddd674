package scenario

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func transacting() []Scenario {
	const writing = "produce transactions"
	return []Scenario{
		{"transaction/commit", "Records in two topics are hidden until the commit, and then all there", writing, commitTransaction},
		{"transaction/abort", "Aborted records are stored but hidden, and the producer carries on", writing, abortTransaction},
		{"transaction/fencing", "A second producer with the same id shuts the first out", writing, fenceProducer},
		{"transaction/offsets", "A group's offsets are committed or dropped with the transaction", writing + " subscribe transactional_offsets", processExactlyOnce},
		{"transaction/read-committed", "Aborted records are skipped, and an open transaction holds the reader back", reading + " read_committed", readCommitted},
		{"transaction/read-uncommitted", "Aborted and open records are read, and markers are not", reading + " read_committed", readUncommitted},
	}
}

func (t *trial) transactionalID() string { return t.prefix + "-transaction" }

func (c *client) transact(end protocol.Op, records []protocol.Record) {
	c.do(protocol.BeginTransaction)
	c.produce(records)
	c.do(end)
}

func commitTransaction(t *trial) {
	topics := [][]protocol.Record{numbered(t.topic(1), "a", 10), numbered(t.topic(1), "b", 10)}
	c := t.open(protocol.Producer, settings{TransactionalID: t.transactionalID()})
	c.do(protocol.BeginTransaction)
	c.produce(slices.Concat(topics...))
	for _, records := range topics {
		t.awaitStored(records[0].Topic, len(records))
		visible, err := t.read(records[0].Topic, true)
		t.must("read the topic", err)
		t.equal("records that count as committed before the commit", 0, len(visible))
	}
	c.do(protocol.CommitTransaction)
	for _, records := range topics {
		t.expectStored(records)
	}
}

func abortTransaction(t *trial) {
	topic := t.topic(1)
	first, last := numbered(topic, "first", 5), numbered(topic, "last", 5)
	c := t.open(protocol.Producer, settings{TransactionalID: t.transactionalID()})
	c.transact(protocol.CommitTransaction, first)
	c.transact(protocol.AbortTransaction, numbered(topic, "aborted", 5))
	c.transact(protocol.CommitTransaction, last)
	t.expectStored(slices.Concat(first, last))
	t.equal("records with the aborted ones", 15, len(t.awaitStored(topic, 10)))
}

func fenceProducer(t *trial) {
	topic, s := t.topic(1), settings{TransactionalID: t.transactionalID()}
	old := t.open(protocol.Producer, s)
	old.do(protocol.BeginTransaction)
	old.produce(numbered(topic, "fenced", 5))
	want := numbered(topic, "new", 5)
	t.open(protocol.Producer, s).transact(protocol.CommitTransaction, want)
	old.refused("a newer producer has its id", request{Op: protocol.CommitTransaction})
	t.expectStored(want)
}

func processExactlyOnce(t *trial) {
	input, output, group := t.topic(1), t.topic(1), t.group()
	s := settings{Group: group, TransactionalID: t.transactionalID()}
	var want []protocol.Record
	process := func(c *client, records []protocol.Record, label string, end protocol.Op) {
		c.expectAmong(from(byPartition{0: records[0].Offset}), records)
		results := numbered(output, label, len(records))
		c.do(protocol.BeginTransaction)
		c.produce(results)
		if end == protocol.AbortTransaction {
			c.stopPolling()
			c.do(end)
			return
		}
		c.call(request{Op: end, Positions: positions(input, after(records))})
		want = append(want, results...)
		t.expectStored(want)
		t.awaitCommits(group, input, after(records))
	}
	start := func() *client {
		return t.open(protocol.Processor, s).start(request{Op: protocol.Subscribe, Topics: []string{input}})
	}

	first := t.write(numbered(input, "first", 10))
	c := start()
	process(c, first, "first", protocol.CommitTransaction)
	second := t.write(numbered(input, "second", 10))
	process(c, second, "aborted", protocol.AbortTransaction)
	c.close()
	t.expectCommits(group, input, after(first))

	c = start()
	c.expect(second)
	process(c, second, "second", protocol.CommitTransaction)
}

// history writes a committed, an aborted, a committed and an open transaction, and then plain records.
func (t *trial) history(topic string, writer *kgo.Client) (written []protocol.Record) {
	for _, label := range []string{"committed", "aborted", "committed-again", "open"} {
		t.must("begin a transaction", writer.BeginTransaction())
		written = append(written, t.writeWith(writer, numbered(topic, label, 5))...)
		if label != "open" {
			t.must("end a transaction", writer.EndTransaction(t.ctx, label != "aborted"))
		}
	}
	return append(written, t.write(numbered(topic, "plain", 5))...)
}

func readCommitted(t *trial) {
	topic, writer := t.topic(1), t.connect(kgo.TransactionalID(t.transactionalID()))
	defer writer.Close()
	written := t.history(topic, writer)
	want := only(written, labelled("committed"))
	c := t.consume(settings{Isolation: "read_committed"}, 1, topic)
	c.expect(want)
	t.must("abort a transaction", writer.EndTransaction(t.ctx, kgo.TryAbort))
	c.expect(append(want, only(written, labelled("plain"))...))
}

func readUncommitted(t *trial) {
	topic, writer := t.topic(1), t.connect(kgo.TransactionalID(t.transactionalID()))
	defer writer.Close()
	written := t.history(topic, writer)
	t.consume(settings{Isolation: "read_uncommitted"}, 1, topic).expect(written)
	t.must("abort a transaction", writer.EndTransaction(t.ctx, kgo.TryAbort))
}
