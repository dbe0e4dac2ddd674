package controller

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// What the tests of one partition share. It is partition 0 of topic "t".

func always(change func(*metadata.Draft)) metadata.Change {
	return func(d *metadata.Draft) error {
		change(d)
		return nil
	}
}

// worldWithPartition has the brokers 1 to 6.
func worldWithPartition(t *testing.T, minISR int, replicas ...int32) *world {
	w := newWorld(t, 1, 2, 3, 4, 5, 6)
	w.create(map[string]string{"min.insync.replicas": fmt.Sprint(minISR)}, replicas...)
	return w
}

func (w *world) create(configs map[string]string, replicas ...int32) {
	w.t.Helper()
	topic := NewTopic{Name: "t", ID: uuid.New(), Configs: configs, Assignments: []Assignment{{Replicas: replicas}}}
	w.must(func(d *metadata.Draft) error { return CreateTopic(d, topic) })
}

func (w *world) set(name, value string) {
	w.t.Helper()
	w.must(func(d *metadata.Draft) error {
		return AlterTopic(d, "t", Alteration{Edits: []config.Edit{{Name: name, Value: value}}})
	})
}

func (w *world) partition() *metadata.Partition { return w.Topic("t").Partition(0) }

func (w *world) run(id int32) metadata.Incarnation { return w.Broker(id).Incarnation }

// fence fences the brokers one after the other.
func (w *world) fence(ids ...int32) {
	w.t.Helper()
	for _, id := range ids {
		w.must(always(func(d *metadata.Draft) { Fence(d, w.run(id)) }), Settle)
	}
}

// join starts a broker that was not stopped cleanly.
func (w *world) join(b metadata.Broker) {
	w.t.Helper()
	var run metadata.Incarnation
	w.must(always(func(d *metadata.Draft) { run = Register(d, b, -1) }), Settle,
		func(d *metadata.Draft) error { return Unfence(d, run) })
}

func (w *world) restartUncleanly(ids ...int32) {
	w.t.Helper()
	for _, id := range ids {
		w.join(metadata.Broker{Incarnation: metadata.Incarnation{ID: id}, Directory: w.Broker(id).Directory})
	}
}

func (w *world) restartWiped(id int32) {
	w.t.Helper()
	w.join(metadata.Broker{Incarnation: metadata.Incarnation{ID: id}, Directory: uuid.New()})
}

// report is made under the epochs of this moment.
func (w *world) report(from int32, kind metadata.ReportKind) metadata.Report {
	p := w.partition()
	return metadata.Report{Topic: w.Topic("t").ID, From: w.run(from), LeaderEpoch: p.LeaderEpoch, Epoch: p.Epoch, Kind: kind}
}

func (w *world) hear(r metadata.Report) {
	w.t.Helper()
	w.must(always(func(d *metadata.Draft) { Hear(d, r) }))
}

func (w *world) proposal(isr ...int32) metadata.Report {
	r := w.report(w.partition().Leader, metadata.ReportISR)
	r.ISR = isr
	for _, id := range without(isr, w.partition().ISR...) {
		r.Joining = append(r.Joining, w.run(id))
	}
	return r
}

func (w *world) changeISR(isr ...int32) {
	w.t.Helper()
	w.hear(w.proposal(isr...))
}

func (w *world) reportEnd(from, epoch int32, offset int64, waited bool) {
	w.t.Helper()
	r := w.report(from, metadata.ReportEnd)
	r.End = metadata.LogEnd{Position: metadata.Position{Epoch: epoch, Offset: offset}, Waited: waited}
	w.hear(r)
}

// expect takes the leader, and those of the partition's sets that are not empty.
func (w *world) expect(want string) {
	w.t.Helper()
	p := w.partition()
	got := fmt.Sprint("leader=", p.Leader)
	names := []string{"isr", "eligible", "last-known", "damaged", "adding", "removing"}
	for i, ids := range [][]int32{p.ISR, p.Eligible, p.LastKnown, p.Damaged, p.Adding, p.Removing} {
		if len(ids) > 0 {
			got += fmt.Sprintf(" %s=%v", names[i], slices.Sorted(slices.Values(ids)))
		}
	}
	if got != want {
		w.t.Fatalf("got %s, want %s", got, want)
	}
}

func (w *world) expectRefusal(change metadata.Change, want error) {
	w.t.Helper()
	if err := w.finish(change); !errors.Is(err, want) {
		w.t.Fatalf("got %v, want %v", err, want)
	}
}
