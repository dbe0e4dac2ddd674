//go:build compat

package compat

import (
	"fmt"
	"maps"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// smallestSegment is the least segment.bytes that Kafka accepts.
const smallestSegment = "1048576"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func toBytes(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

func fromBytes(data []byte) *string {
	if data == nil {
		return nil
	}
	return new(string(data))
}

// newAdmin returns a client that has nothing cached. The caller closes it.
func newAdmin(t *testing.T, addr string) *kadm.Client {
	t.Helper()
	return kadm.NewClient(newFranz(t, addr))
}

func createTopic(t *testing.T, addr, topic string, partitions int32, s settings) {
	t.Helper()
	configs := map[string]*string{}
	for name, value := range s {
		configs[name] = &value
	}
	admin := newAdmin(t, addr)
	defer admin.Close()
	_, err := admin.CreateTopic(harness.Context(t), partitions, 1, configs, topic)
	must(t, err)
	// Kafka answers before its broker has heard of the topic.
	harness.Eventually(t, func() error {
		_, err := listEnds(t, addr, topic)
		return err
	})
}

// offsets maps the partitions of one topic to an offset each.
type offsets = map[int32]int64

func endOffsets(t *testing.T, addr, topic string) offsets {
	t.Helper()
	ends, err := listEnds(t, addr, topic)
	must(t, err)
	return ends
}

func listEnds(t *testing.T, addr, topic string) (offsets, error) {
	admin := newAdmin(t, addr)
	defer admin.Close()
	listed, err := admin.ListEndOffsets(harness.Context(t), topic)
	if err != nil {
		return nil, err
	}
	ends := offsets{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends, listed.Error()
}

func committedOffsets(t *testing.T, addr, group string) offsets {
	t.Helper()
	admin := newAdmin(t, addr)
	defer admin.Close()
	var fetched kadm.OffsetResponses
	harness.Eventually(t, func() (err error) { // the coordinator may not be there yet
		fetched, err = admin.FetchOffsets(harness.Context(t), group)
		return err
	})
	must(t, fetched.Error())
	committed := offsets{}
	fetched.Each(func(o kadm.OffsetResponse) { committed[o.Partition] = o.At })
	return committed
}

// awaitCommitted waits until the group has committed the end of the topic.
func awaitCommitted(t *testing.T, addr, group, topic string) {
	t.Helper()
	ends := endOffsets(t, addr, topic)
	harness.Eventually(t, func() error {
		if committed := committedOffsets(t, addr, group); !maps.Equal(committed, ends) {
			return fmt.Errorf("%s has committed %v, want %v", group, committed, ends)
		}
		return nil
	})
}

// files returns the paths in the broker's data folder that match, in order.
func files(t *testing.T, broker *harness.Broker, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(broker.DataDir, pattern))
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("the data folder has no %s", pattern)
	}
	return paths
}
