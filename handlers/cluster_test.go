package handlers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

// What the tests of several brokers share. They use partition 0 of topic "t".

type testCluster struct {
	*brokertest.Cluster
	t       *testing.T
	topicID [16]byte
}

func startCluster(t *testing.T, config klamm.Config) *testCluster {
	t.Helper()
	t.Parallel()
	return &testCluster{Cluster: brokertest.StartCluster(t, config), t: t}
}

// threeReplicas has the topic on brokers 1, 2 and 3, with a minimum of 2 in sync.
func threeReplicas(t *testing.T, config klamm.Config, settings ...string) *testCluster {
	t.Helper()
	config.Brokers = max(config.Brokers, 3)
	c := startCluster(t, config)
	c.topicID = c.CreateTopic("t", []int32{1, 2, 3}, append(settings, "min.insync.replicas", "2")...)
	return c
}

// write produces a batch for each value, with acks=all.
func (c *testCluster) write(leader int32, values ...string) {
	c.t.Helper()
	conn := c.Dial(leader)
	defer conn.Close()
	for _, value := range values {
		mustProduce(c.t, conn, "t", 0, batchOf(value))
	}
}

// awaitValues waits until a consumer of a broker reads just these, from an offset on.
func (c *testCluster) awaitValues(id int32, from int64, want ...string) {
	c.t.Helper()
	conn := c.Dial(id)
	defer conn.Close()
	brokertest.Await(c.t, fmt.Sprint(want), func() string {
		var values []string
		for offset := from; ; {
			p := fetched(conn, fetchRequest("t", offset))[0]
			if p.ErrorCode != 0 {
				return kerr.ErrorForCode(p.ErrorCode).Error()
			} else if len(p.RecordBatches) == 0 {
				return fmt.Sprint(values)
			}
			values = append(values, valuesIn(c.t, p.RecordBatches)...)
			for b := range batch.All(p.RecordBatches) {
				offset = b.LastOffset() + 1
			}
		}
	})
}

// stored returns the values in a broker's segments.
func (c *testCluster) stored(id int32) (values []string) {
	segments, _ := filepath.Glob(filepath.Join(c.Dir(id), "t-0", "*.log"))
	for _, segment := range segments {
		content, _ := os.ReadFile(segment) // or the cleaner has just replaced it
		values = append(values, valuesIn(c.t, content)...)
	}
	return values
}

func (c *testCluster) awaitStored(id int32, want ...string) {
	c.t.Helper()
	brokertest.Await(c.t, fmt.Sprint(want), func() string { return fmt.Sprint(c.stored(id)) })
}

func (c *testCluster) awaitLogged(text string) {
	c.t.Helper()
	brokertest.Await(c.t, true, func() bool { return strings.Contains(c.Log(), text) })
}

const preferred, unclean = 0, 1

func (c *testCluster) elect(kind int8) (code int16) {
	c.t.Helper()
	req := &kmsg.ElectLeadersRequest{Version: 2, ElectionType: kind, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
	return brokertest.Call[*kmsg.ElectLeadersResponse](c.DialAny(), req).Topics[0].Partitions[0].ErrorCode
}

func sortedIDs(ids []int32) string { return fmt.Sprint(slices.Sorted(slices.Values(ids))) }
