//go:build compat

package compat

import (
	"maps"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestEverythingIsFoundAgainAfterARestart(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	addr, ctx := broker.Addr, harness.Context(t)
	createTopic(t, addr, "kept", 1, settings{"message.timestamp.type": "LogAppendTime"})
	createTopic(t, addr, "unused", 3, nil)
	createTopic(t, addr, "deleted", 1, nil)
	franz{}.produce(t, addr, sample("deleted", "gone", settings{}))
	_, err := newAdmin(t, addr).DeleteTopic(ctx, "deleted")
	must(t, err)

	// This producer and this consumer stay up throughout.
	producer := newFranz(t, addr, kgo.StopProducerOnDataLossDetected())
	consumer := franz{}.join(t, addr, "kept", settings{"group.id": "readers"})
	early, late := sample("kept", "before", settings{}), sample("kept", "after", settings{})
	must(t, producer.ProduceSync(ctx, franzRecords(early)...).FirstErr())
	awaitCommitted(t, addr, "readers", "kept")
	before, records := takeInventory(t, addr), kcat{}.read(t, addr, "kept")

	must(t, broker.Restart())

	checkSame(t, "after the restart", kcat{}.read(t, addr, "kept"), records)
	if after := takeInventory(t, addr); !reflect.DeepEqual(after, before) {
		t.Errorf("the broker had\n%+v\nand now has\n%+v", before, after)
	}
	must(t, producer.ProduceSync(ctx, franzRecords(late)...).FirstErr())
	awaitCommitted(t, addr, "readers", "kept")
	records = consumer.records(t)
	checkContents(t, records, early, late)
	if last := records[len(records)-1]; last.TimestampType != "logappend" {
		t.Errorf("the topic has lost its setting: %v", last)
	}

	createTopic(t, addr, "deleted", 1, nil)
	if ends := endOffsets(t, addr, "deleted"); !maps.Equal(ends, offsets{0: 0}) {
		t.Errorf("a deleted topic, made again, ends at %v", ends)
	}
	oldID, _, err := producer.ProducerID(ctx)
	must(t, err)
	newID, _, err := newFranz(t, addr).ProducerID(ctx)
	must(t, err)
	if newID <= oldID {
		t.Errorf("producer id %d was given out after %d", newID, oldID)
	}
}

// inventory is what a restart must not change, apart from the records.
type inventory struct {
	clusterID string
	topicIDs  map[string]kadm.TopicID
	ends      map[string]offsets // by topic
	committed offsets
	members   []string
}

func takeInventory(t *testing.T, addr string) inventory {
	t.Helper()
	admin, ctx := newAdmin(t, addr), harness.Context(t)
	defer admin.Close()
	inv := inventory{topicIDs: map[string]kadm.TopicID{}, ends: map[string]offsets{}, committed: committedOffsets(t, addr, "readers")}
	metadata, err := admin.Metadata(ctx)
	must(t, err)
	inv.clusterID = metadata.Cluster
	for name, topic := range metadata.Topics {
		inv.topicIDs[name] = topic.ID
		if !topic.IsInternal {
			inv.ends[name] = endOffsets(t, addr, name)
		}
	}
	groups, err := admin.DescribeGroups(ctx, "readers")
	must(t, err)
	for _, m := range groups["readers"].Members {
		inv.members = append(inv.members, m.MemberID)
	}
	return inv
}
