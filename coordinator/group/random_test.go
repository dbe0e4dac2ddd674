package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

var worldTopics = []string{"w0", "w1", "w2", "w3"}

// world is a coordinator with the clients of group "g", all of which may fail.
type world struct {
	*fixture
	random  *rand.Rand
	clients []*client
	hired   int
	ids     map[string]uuid.UUID // of deleted topics too
	names   map[uuid.UUID]string
	safe    int // how many batches are, while receipts are held; otherwise -1
}

func TestNoPartitionHasTwoOwnersAndEveryGroupConverges(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run(t, Config{}, func(f *fixture) {
				w := &world{fixture: f, random: rand.New(rand.NewPCG(seed, 0)), ids: map[string]uuid.UUID{}, names: map[uuid.UUID]string{}, safe: -1}
				for range 600 {
					w.disturb()
					w.checkOwners()
				}
				w.converge()
				for _, reason := range []string{"consumer protocol joined", "consumer protocol has gone", "session timed out", "did not rebalance in time"} {
					seen[reason] += f.lines.count(reason)
				}
			})
		})
	}
	for reason, times := range seen {
		if times == 0 {
			t.Errorf("no run had a rebalance because of %q", reason)
		}
	}
}

func (w *world) disturb() {
	switch n := w.random.IntN(200); {
	case n < 8 && len(w.clients) < 5 || len(w.clients) == 0:
		w.hire()
	case n < 13:
		i := w.random.IntN(len(w.clients))
		if c := w.clients[i]; n > 8 { // or it crashes
			go c.quit()
		}
		w.clients = slices.Delete(w.clients, i, i+1)
	case n < 16:
		w.subscribe(w.clients[w.random.IntN(len(w.clients))])
	case n < 20:
		w.changeTopic()
	case n < 30:
		pass(time.Duration(w.random.IntN(6000)) * time.Millisecond)
	case n < 32:
		w.failOver()
	case n < 33 && w.safe < 0:
		w.log.set(faults{refuse: kerr.NotEnoughReplicas})
	case n < 35 && w.safe < 0:
		w.safe = len(w.log.batches)
		w.log.set(faults{holdReceipts: true})
	case n < 50:
		w.heal()
	default:
		w.clients[w.random.IntN(len(w.clients))].act(true)
	}
}

func (w *world) hire() {
	w.hired++
	c := &client{w: w, classic: w.random.IntN(2) == 0}
	if !c.classic {
		c.MemberID = fmt.Sprint("m", w.hired)
		if w.random.IntN(3) == 0 && !slices.ContainsFunc(w.clients, func(c *client) bool { return c.InstanceID != nil }) {
			c.InstanceID = new("static")
		}
	}
	w.subscribe(c)
	w.clients = append(w.clients, c)
}

func (w *world) subscribe(c *client) {
	c.topics = slices.DeleteFunc(slices.Clone(worldTopics), func(string) bool { return w.random.IntN(4) == 0 })
	if c.pattern, c.behind = "", true; !c.classic && w.random.IntN(3) == 0 {
		c.pattern = strings.Join(c.topics, "|")
	}
}

// changeTopic uses no name twice, since classic clients could not tell the topics apart.
func (w *world) changeTopic() {
	name := worldTopics[w.random.IntN(len(worldTopics))]
	switch t := w.image.Topic(name); {
	case w.ids[name] == uuid.UUID{}:
		id := uuid.UUID{1, name[1]}
		w.ids[name], w.names[id] = id, name
		w.change(func(d *metadata.Draft) { d.PutTopic(metadata.Topic{Name: name, ID: id}) }, grow(name, 1+w.random.Int32N(6)))
	case t == nil:
	case w.random.IntN(5) == 0:
		w.change(func(d *metadata.Draft) { d.DeleteTopic(t) })
	default:
		w.change(grow(name, 1))
	}
	for _, c := range w.clients {
		c.behind = c.behind || c.classic // they watch the topics themselves
	}
}

func grow(name string, by int32) func(*metadata.Draft) {
	return func(d *metadata.Draft) {
		for range by {
			d.PutPartition(name, d.Topic(name).PartitionCount(), metadata.Partition{Replicas: []int32{us}, ISR: []int32{us}, Leader: us})
		}
	}
}

func (w *world) partitions(name string) (all []Partition) {
	if t := w.image.Topic(name); t != nil {
		for index := range t.PartitionCount() {
			all = append(all, Partition{Topic: t.ID, Index: index})
		}
	}
	return all
}

func (w *world) heal() {
	w.log.set(faults{})
	for w.safe = -1; len(w.log.receipts) > 0; {
		w.log.release(nil)
	}
}

// failOver loses some of the batches that were not yet safe, and compacts the rest.
func (w *world) failOver() {
	before, err := w.DescribeConsumers(w.t.Context(), "g")
	intact := err == nil && w.safe < 0 && w.log.refuse == nil
	w.change(elect(them))
	synctest.Wait()
	if w.safe >= 0 {
		w.log.batches = w.log.batches[:w.safe+w.random.IntN(len(w.log.batches)-w.safe+1)]
	}
	w.heal()
	w.log.compact(w.random.IntN(len(w.log.batches) + 1))
	w.reload()
	if after, err := w.DescribeConsumers(w.t.Context(), "g"); intact && err == nil && !reflect.DeepEqual(before, after) {
		w.t.Fatalf("the group was %+v, and was loaded as %+v", before, after)
	}
}

// compact drops, from the first batches, the records that a later one of them replaces, and then the tombstones.
func (l *fakeLog) compact(batches int) {
	var records []batch.Record
	latest := map[string]int{}
	for _, b := range l.batches[:batches] {
		_ = b.Walk(func(r batch.Record) bool {
			latest[string(r.Key)], records = len(records), append(records, batch.Record{Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)})
			return true
		})
	}
	rest := l.batches[batches:]
	l.batches = nil
	for i, r := range records {
		if latest[string(r.Key)] == i && r.Value != nil {
			l.plant(r.Key, r.Value)
		}
	}
	l.batches = append(l.batches, rest...)
}

// checkOwners takes a client that the coordinator has removed to have stopped reading, as its own timeouts see to.
func (w *world) checkOwners() map[Partition]*client {
	synctest.Wait()
	members := map[string]bool{}
	old, _ := w.Describe(w.t.Context(), "g")
	for _, m := range old.Members {
		members[m.MemberID] = true
	}
	young, _ := w.DescribeConsumers(w.t.Context(), "g")
	for _, m := range young.Members {
		members[m.ID] = true
	}
	owners := map[Partition]*client{}
	for _, c := range w.clients {
		if !members[c.MemberID] && len(c.owned) > 0 {
			c.owned, c.behind = nil, true
		}
		for p := range c.owned {
			if w.image.TopicByID(p.Topic) == nil {
				continue
			}
			if owners[p] != nil {
				w.t.Fatalf("%v and %v both own %s/%d\n%s", owners[p], c, w.names[p.Topic], p.Index, w.lines.text.String())
			}
			owners[p] = c
		}
	}
	return owners
}

func (w *world) converge() {
	w.heal()
	for range 120 {
		for _, c := range w.clients {
			c.act(false)
			w.checkOwners()
		}
		pass(time.Second)
	}
	owners := w.checkOwners()
	loads := map[*client]int{}
	for c := range maps.Values(owners) {
		loads[c]++
	}
	group, err := w.DescribeConsumers(w.t.Context(), "g")
	if modern := slices.ContainsFunc(w.clients, func(c *client) bool { return !c.classic }); len(w.clients) > 0 && modern != (group.State == "Stable") {
		w.t.Fatalf("the group of %v is %+v (error %v)", w.clients, group, err)
	}
	for _, c := range w.clients {
		for _, name := range c.topics {
			for _, p := range w.partitions(name) {
				if owner := owners[p]; owner == nil || !slices.Contains(owner.topics, name) || err == nil && loads[owner] > loads[c]+1 {
					w.t.Fatalf("%v subscribes to %s/%d, which %v owns; the loads are %v\n%s", c, name, p.Index, owner, loads, w.lines.text.String())
				}
			}
		}
	}
}
