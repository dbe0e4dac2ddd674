package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klamm/klamm/internal/compat/child"
	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/compat/proxy"
)

func verifiable() []Scenario {
	return []Scenario{
		{"verifiable/produce", "Each send that is reported is stored at that offset, with acks from all", "verifiable-producer", verifyProducer(-1)},
		{"verifiable/produce-acks-1", "The same with acks 1", "verifiable-producer", verifyProducer(1)},
		{"verifiable/produce-leader-crashes", "No reported send is lost when the leader crashes", "verifiable-producer", verifyProducerThroughCrash},
		{"verifiable/consume", "Every record is reported in order, and committed", "verifiable-consumer", verifyConsumer(byPartition{})},
		{"verifiable/resume", "The consumer starts at its group's commits", "verifiable-consumer", verifyConsumer(byPartition{0: 4, 1: 9})},
		{"verifiable/rebalance", "Two consumers share a topic as the broker says", "verifiable-consumer", verifyRebalance},
	}
}

// event is a line from a program that follows Kafka's contract for verifiable clients.
type event struct {
	Name       string
	Partition  int32
	Offset     int64
	Value      string
	Partitions []struct {
		Partition            int32
		MinOffset, MaxOffset int64
	}
}

// program is a running verifiable client.
type program struct {
	proxy    *proxy.Proxy
	finished <-chan struct{}

	mu     sync.Mutex
	events []event
}

func (t *trial) program(role, command string, args ...string) *program {
	p := &program{proxy: t.newProxy()}
	process := t.spawn(fmt.Sprint(role, "-", len(t.processes)+1), command, append(args, "--bootstrap-server", p.proxy.Bootstrap)...)
	p.finished = t.background(func() {
		for lines, size := 0, 0; ; lines++ {
			line, err := process.Next(t.ctx)
			switch size += len(line); {
			case errors.Is(err, child.ErrFinished):
				return
			case t.ctx.Err() != nil:
				panic(ended{}) // the scenario knows better what it was waiting for
			case err != nil:
				t.fail("events from "+process.name, err)
			case lines > maxHeldRecords || size > maxHeldBytes:
				t.fail("a few events for each record", fmt.Sprintf("%d lines of %d bytes", lines, size))
			}
			// Kafka's own tests pass over lines that are not events.
			if e := (event{}); json.Unmarshal(line, &e) == nil {
				p.mu.Lock()
				p.events = append(p.events, e)
				p.mu.Unlock()
			}
		}
	})
	return p
}

func (p *program) named(name string) []event {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.events), func(e event) bool { return e.Name != name })
}

// expectSends checks the reported sends against the topic.
func (t *trial) expectSends(p *program, topic string) (sends, stored int) {
	events := p.named("producer_send_success")
	records := t.awaitStored(topic, len(events))
	values := map[protocol.Position]string{}
	for _, r := range records {
		values[protocol.Position{Partition: r.Partition, Offset: r.Offset}] = string(r.Value)
	}
	for _, e := range events {
		at := protocol.Position{Partition: e.Partition, Offset: e.Offset}
		t.equal(fmt.Sprintf("the value at offset %d of partition %d", e.Offset, e.Partition), e.Value, values[at])
		delete(values, at)
	}
	return len(events), len(records)
}

func verifyProducer(acks int16) func(*trial) {
	return func(t *trial) {
		topic := t.topic(3)
		p := t.program("producer", t.client.VerifiableProducer, "--topic", topic, "--max-messages", "500", "--acks", fmt.Sprint(acks))
		t.join(p.finished)
		sends, stored := t.expectSends(p, topic)
		t.equal("reported sends", 500, sends)
		t.equal("stored records", 500, stored)
		t.equal("acks in the requests", []int16{acks}, slices.Sorted(maps.Keys(p.proxy.Seen().Acks)))
	}
}

func verifyProducerThroughCrash(t *trial) {
	t.ownCluster()
	topic := t.topic(1)
	p := t.program("producer", t.client.VerifiableProducer, "--topic", topic, "--throughput", "100", "--acks", "-1")
	awaitSends := func(count int) {
		t.await(fmt.Sprint(count, " reported sends"), func() error {
			if n := len(p.named("producer_send_success")); n < count {
				return fmt.Errorf("%d", n)
			}
			return nil
		})
	}
	awaitSends(20)
	t.lose(t.leader(topic), Cluster.Crash)
	awaitSends(len(p.named("producer_send_success")) + 100)
	t.expectSends(p, topic)
}

// consumed returns each partition's offsets, as the program has reported them.
func (p *program) consumed() map[int32][]int64 {
	offsets := map[int32][]int64{}
	for _, e := range p.named("records_consumed") {
		for _, part := range e.Partitions {
			for offset := part.MinOffset; offset <= part.MaxOffset && len(offsets[part.Partition]) < maxHeldRecords; offset++ {
				offsets[part.Partition] = append(offsets[part.Partition], offset)
			}
		}
	}
	return offsets
}

func offsetsOf(records []protocol.Record) map[int32][]int64 {
	offsets := map[int32][]int64{}
	for _, r := range records {
		offsets[r.Partition] = append(offsets[r.Partition], r.Offset)
	}
	return offsets
}

func (t *trial) verifiableConsumer(topic, group string) *program {
	return t.program("consumer", t.client.VerifiableConsumer, "--topic", topic, "--group-id", group, "--reset-policy", "earliest")
}

func verifyConsumer(commits byPartition) func(*trial) {
	return func(t *trial) {
		topic, group := t.topic(2), t.group()
		written := t.write(spread(topic, "n", 2))
		if len(commits) > 0 {
			t.setCommits(group, topic, commits)
		}
		p := t.verifiableConsumer(topic, group)
		awaitEqual(t, "consumed offsets by partition", offsetsOf(only(written, from(commits))), func() (map[int32][]int64, error) { return p.consumed(), nil })
		t.awaitCommits(group, topic, after(written))
	}
}

func verifyRebalance(t *trial) {
	topic, group := t.topic(4), t.group()
	a, b := t.verifiableConsumer(topic, group), t.verifiableConsumer(topic, group)
	state := t.awaitGroup(group, 2, 4)
	written := t.write(spread(topic, "n", 4))
	// The contract has no client id, so either program may be either member.
	either := func(x, y map[int32][]int64) []string {
		return slices.Sorted(slices.Values([]string{fmt.Sprint(x), fmt.Sprint(y)}))
	}
	want := either(offsetsOf(only(written, in(state.members[0].partitions...))), offsetsOf(only(written, in(state.members[1].partitions...))))
	awaitEqual(t, "each one's offsets by partition", want, func() ([]string, error) { return either(a.consumed(), b.consumed()), nil })
	t.awaitCommits(group, topic, after(written))
}
