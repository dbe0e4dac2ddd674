//go:build compat

package chaos

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
	"github.com/klamm/klamm/internal/logfiles"
)

// audit has each replica of every partition lead in turn, and reads everything from it. Then it compares their files.
func audit(t *testing.T, c *cluster) {
	client := c.client()
	defer client.Close()
	for turn := range replicas {
		c.rotateLeaders(t)
		for _, r := range c.readAll(t) {
			c.history.Add(seen(history.Audit, fmt.Sprint("audit", turn), r))
		}
		for _, group := range ledgers {
			harness.Eventually(t, func() error {
				if !slices.ContainsFunc(c.Brokers, func(b *harness.Broker) bool { return c.fetchOffset(t.Context(), client, b.ID, group) }) {
					return fmt.Errorf("no broker gives the offsets of %s", group)
				}
				return nil
			})
		}
	}
	c.compareFiles(t)
}

func (c *cluster) assignments(t *testing.T) (all []kadm.PartitionDetail) {
	harness.Eventually(t, func() error {
		admin := kadm.NewClient(c.client()) // a new one has nothing cached
		defer admin.Close()
		metadata, err := admin.Metadata(harness.Context(t), allTopics...)
		all = nil
		metadata.Topics.EachPartition(func(p kadm.PartitionDetail) { all = append(all, p) })
		return errors.Join(err, metadata.Topics.Error())
	})
	return all
}

func (c *cluster) rotateLeaders(t *testing.T) {
	must(t, c.settle(harness.Context(t)))
	var moves kadm.AlterPartitionAssignmentsReq
	for _, p := range c.assignments(t) {
		moves.Assign(p.Topic, p.Partition, slices.Concat(p.Replicas[1:], p.Replicas[:1]))
	}
	must(t, c.move(moves))
	_, _ = c.admin(t).ElectLeaders(harness.Context(t), kadm.ElectPreferredReplica, nil) // or the controller does so a little later
	must(t, c.Await(harness.Context(t), allTopics, harness.EveryPartition(func(p kmsg.MetadataResponseTopicPartition) bool {
		return p.Leader == p.Replicas[0]
	})))
}

// readAll returns the committed records of every topic, once no transaction is open.
func (c *cluster) readAll(t *testing.T) (records []*kgo.Record) {
	ctx, admin := harness.Context(t), kadm.NewClient(c.client())
	defer admin.Close()
	type partition struct {
		topic string
		index int32
	}
	unread := map[partition]int64{}
	harness.Eventually(t, func() error {
		ends, err := admin.ListEndOffsets(ctx, topics...)
		stable, stableErr := admin.ListCommittedOffsets(ctx, topics...)
		err = errors.Join(err, stableErr, ends.Error(), stable.Error())
		ends.Each(func(end kadm.ListedOffset) {
			if s, _ := stable.Lookup(end.Topic, end.Partition); s.Offset < end.Offset {
				err = fmt.Errorf("a transaction stays open at offset %d of %s-%d", s.Offset, end.Topic, end.Partition)
			} else if end.Offset > 0 {
				unread[partition{end.Topic, end.Partition}] = end.Offset
			}
		})
		return err
	})

	consumer := c.client(kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	defer consumer.Close()
	for len(unread) > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("reading up to %v: %v", unread, err)
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if p := (partition{r.Topic, r.Partition}); r.Offset+1 >= unread[p] {
				delete(unread, p)
			}
		}
	}
	return records
}

// compareFiles stops the brokers. Every file must be sound, and the replicas of what is not compacted the same.
func (c *cluster) compareFiles(t *testing.T) {
	must(t, c.settle(harness.Context(t)))
	assignments := c.assignments(t)
	for _, b := range c.Brokers {
		must(t, b.Stop())
	}
	for _, p := range assignments {
		var contents [][]byte
		for _, id := range p.Replicas {
			folder := filepath.Join(c.Broker(id).DataDir, fmt.Sprintf("%s-%d", p.Topic, p.Partition))
			if verdict, err := logfiles.Verify(folder); err != nil || len(verdict.Damage) > 0 {
				c.note(history.Problem, "broker %d: %v %v", id, verdict.Damage, err)
			}
			var content []byte
			for _, segment := range filesIn(folder, ".log") { // each replica rolls its own
				data, err := os.ReadFile(segment)
				must(t, err)
				content = append(content, data...)
			}
			contents = append(contents, content)
		}
		if slices.Contains([]string{plain, transactions, copied}, p.Topic) && len(slices.CompactFunc(contents, bytes.Equal)) > 1 {
			c.note(history.Problem, "the replicas of %s-%d differ, on brokers %v", p.Topic, p.Partition, p.Replicas)
		}
	}
}
