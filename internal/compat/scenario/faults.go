package scenario

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/compat/report"
)

func failingOver() []Scenario {
	return []Scenario{
		{"fault/produce-leader-crashes", "An idempotent producer loses and repeats nothing when the leader crashes", "produce idempotence", produceThrough(Cluster.Crash)},
		{"fault/produce-leader-stops", "The same when the leader stops cleanly", "produce idempotence", produceThrough(Cluster.Stop)},
		{"fault/acknowledged-records", "All that was acknowledged around a crash is stored, and the producer recovers", "produce acks", keepAcknowledged},
		{"fault/consume-leader-crashes", "A consumer misses and repeats nothing when the leader crashes", "assign", consumeThroughCrash},
		{"fault/group-coordinator-crashes", "A member reads and commits again after its coordinator crashes", "subscribe commit", commitThroughCrash},
		{"fault/transaction-coordinator-crashes", "An open transaction commits after its coordinator crashes", "produce transactions", transactThroughCrash},
	}
}

// ownCluster must be a scenario's first step.
func (t *trial) ownCluster() {
	t.needOwnCluster()
	t.startCluster(nil)
}

func (t *trial) needOwnCluster() {
	if t.target.Private == nil {
		t.skip(report.LeftOut, "needs control of the cluster")
	}
}

func (t *trial) startCluster(settings map[string]string) {
	cluster, err := t.target.Private(t.ctx, settings)
	t.must("start a cluster", err)
	t.private, t.target.Addrs = cluster, cluster.Addrs()
}

// lose ends a broker. It stays away if enough others are left to take its place.
func (t *trial) lose(id int32, how func(Cluster, int) error) {
	addr := t.target.Addrs[id-1]
	for _, p := range t.proxies {
		p.Refuse(addr)
	}
	t.must("end a broker", how(t.private, int(id)))
	if len(t.target.Addrs) >= maxReplicas {
		return
	}
	t.must("restart the broker", t.private.Restart(t.ctx, int(id)))
	for _, p := range t.proxies {
		t.await("the runner to open the broker's port again", func() error { return p.Resume(addr) })
	}
}

func (t *trial) leader(topic string) int32 {
	leaders, err := t.leaders(t.admin().raw, topic)
	t.must("find the leader", err)
	return leaders[0]
}

func (t *trial) coordinator(find func(context.Context, ...string) kadm.FindCoordinatorResponses, name string) int32 {
	found := find(t.ctx, name)
	t.must("find the coordinator", found.Error())
	return found[name].NodeID
}

// stream sends records in ten parts. The leader is lost once the first is through, and before the last is sent.
func (t *trial) stream(records []protocol.Record, how func(Cluster, int) error, send func(part []protocol.Record)) {
	leader := t.leader(records[0].Topic)
	parts := slices.Collect(slices.Chunk(records, len(records)/10))
	send(parts[0])
	sent := t.background(func() {
		for _, part := range parts[1:9] {
			send(part)
		}
	})
	t.lose(leader, how)
	t.join(sent)
	send(parts[9])
}

func produceThrough(how func(Cluster, int) error) func(*trial) {
	return func(t *trial) {
		t.ownCluster()
		want := numbered(t.topic(1), "n", 2000)
		c := t.open(protocol.Producer, settings{Idempotent: true})
		t.stream(want, how, func(part []protocol.Record) { c.produce(part) })
		t.expectStored(want)
	}
}

func keepAcknowledged(t *trial) {
	t.ownCluster()
	topic := t.topic(1)
	want := numbered(topic, "n", 2000)
	c := t.open(protocol.Producer, settings{Acks: "all"})
	t.stream(want, Cluster.Crash, func(part []protocol.Record) {
		t.await("the producer to recover", func() error {
			_, err := c.try(request{Op: protocol.Produce, Records: part})
			return err
		})
	})
	t.await(fmt.Sprint(len(want), " different records in the topic"), func() error {
		stored, err := t.read(topic, false)
		if got := slices.Compact(sortedContents(plain(stored))); err == nil && !slices.Equal(got, sortedContents(want)) {
			err = fmt.Errorf("%d different records, which are not those that were sent", len(got))
		}
		return err
	})
}

func consumeThroughCrash(t *trial) {
	t.ownCluster()
	topic := t.topic(1)
	c := t.consume(settings{}, 1, topic)
	want := t.write(numbered(topic, "first", 10))
	c.expect(want)
	t.stream(numbered(topic, "n", 2000), Cluster.Crash, func(part []protocol.Record) { t.write(part) })
	c.expect(plain(t.awaitStored(topic, len(want)+2000)))
}

func commitThroughCrash(t *trial) {
	t.ownCluster()
	topic, group := t.topic(3), t.group()
	before := t.write(spread(topic, "before", 3))
	c := t.subscribe(settings{Group: group}, topic)
	c.expect(before)
	c.commit(topic, after(before))
	t.lose(t.coordinator(t.admin().FindGroupCoordinators, group), Cluster.Crash)
	t.expectCommits(group, topic, after(before))

	since := t.write(spread(topic, "since", 3))
	// A library may join again and reread what it has not committed, but nothing older.
	t.await("the records that were written since", func() error {
		return differ(after(since), after(c.consumed()))
	})
	c.expectAmong(labelled("before"), before)
	t.sameRecords("consumed since, sorted and without repeats", sortedContents(since), slices.Compact(sortedContents(only(c.consumed(), labelled("since")))))
	t.await("a commit to succeed", func() error {
		_, err := c.try(request{Op: protocol.Commit, Positions: positions(topic, after(since))})
		return err
	})
	t.expectCommits(group, topic, after(since))
}

func transactThroughCrash(t *trial) {
	t.ownCluster()
	want := numbered(t.topic(1), "n", 20)
	c := t.open(protocol.Producer, settings{TransactionalID: t.transactionalID()})
	c.do(protocol.BeginTransaction)
	c.produce(want[:10])
	t.lose(t.coordinator(t.admin().FindTxnCoordinators, t.transactionalID()), Cluster.Crash)
	c.do(protocol.CommitTransaction)
	c.transact(protocol.CommitTransaction, want[10:])
	t.expectStored(want)
}
