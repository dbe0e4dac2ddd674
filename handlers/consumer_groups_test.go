package handlers_test

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

var briskGroups = map[string]string{
	"group.consumer.heartbeat.interval.ms": "20", "group.consumer.min.heartbeat.interval.ms": "20", "group.consumer.assignment.interval.ms": "0",
}

// crew is the franz-go consumers of group "g". It fails the test if two of them ever have the same partition.
type crew struct {
	t      *testing.T
	broker *brokertest.Broker

	mu     sync.Mutex
	owners map[string]string // by topic and partition
	read   map[string]int    // how often, by value
}

func newCrew(t *testing.T, partitions int32) *crew {
	c := &crew{t: t, broker: brokertest.Start(t, briskGroups), owners: map[string]string{}, read: map[string]int{}}
	c.broker.CreateTopic("t", partitions)
	return c
}

func (c *crew) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.broker.Addr), kgo.MetadataMinAge(10*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(client.Close)
	return client
}

func (c *crew) move(name string, partitions map[string][]int32, gained bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, indexes := range partitions {
		for _, index := range indexes {
			key := fmt.Sprint(topic, "/", index)
			switch owner := c.owners[key]; {
			case gained && owner != "" && owner != name:
				c.t.Errorf("%s was given %s while %s has it", name, key, owner)
			case gained:
				c.owners[key] = name
			case owner == name:
				delete(c.owners, key)
			}
		}
	}
}

// hire starts a consumer of "t" that commits what it has counted before it gives anything up.
func (c *crew) hire(name string, options ...kgo.Opt) (stop func()) {
	lose := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) { c.move(name, partitions, false) }
	client := c.client(append([]kgo.Opt{
		kgo.ClientID(name), kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.HeartbeatInterval(20 * time.Millisecond),
		kgo.FetchMaxWait(20 * time.Millisecond), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsLost(lose),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) { c.move(name, partitions, true) }),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, partitions map[string][]int32) {
			_ = client.CommitUncommittedOffsets(ctx) // a failure shows as records that are read twice
			lose(ctx, client, partitions)
		}),
	}, options...)...)
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			c.mu.Lock()
			fetches.EachRecord(func(r *kgo.Record) { c.read[string(r.Value)]++ })
			c.mu.Unlock()
			client.AllowRebalance()
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		polling.Wait()
		client.Close()
	})
	c.t.Cleanup(stop)
	return stop
}

// awaitShares waits until the consumers own these numbers of partitions, in rising order.
func (c *crew) awaitShares(want ...int) {
	c.t.Helper()
	brokertest.Await(c.t, fmt.Sprint(want), func() string {
		c.mu.Lock()
		defer c.mu.Unlock()
		shares := map[string]int{}
		for _, name := range c.owners {
			shares[name]++
		}
		return fmt.Sprint(slices.Sorted(maps.Values(shares)))
	})
}

// feed writes a record to each partition of "t", and waits until every record so far has been read once.
func (c *crew) feed(partitions int32) {
	c.t.Helper()
	producer := c.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer producer.Close()
	c.mu.Lock()
	before := len(c.read)
	c.mu.Unlock()
	var records []*kgo.Record
	for index := range partitions {
		records = append(records, &kgo.Record{Topic: "t", Partition: index, Value: fmt.Append(nil, before+int(index))})
	}
	if err := producer.ProduceSync(c.t.Context(), records...).FirstErr(); err != nil {
		c.t.Fatal(err)
	}
	brokertest.Await(c.t, [2]int{before + len(records), 1}, func() [2]int {
		c.mu.Lock()
		defer c.mu.Unlock()
		return [2]int{len(c.read), slices.Max(append(slices.Collect(maps.Values(c.read)), 0))}
	})
}

func (c *crew) awaitListed(want string) {
	c.t.Helper()
	conn := c.broker.Dial()
	brokertest.Await(c.t, want, func() string { return listedGroups(conn, nil, nil) })
}

func listedGroups(c *brokertest.Conn, types, states []string) string {
	var listed []string
	for _, g := range brokertest.Call[*kmsg.ListGroupsResponse](c, &kmsg.ListGroupsRequest{Version: 5, TypesFilter: types, StatesFilter: states}).Groups {
		listed = append(listed, fmt.Sprint(g.Group, " ", g.GroupType, " ", g.GroupState))
	}
	return strings.Join(listed, ", ")
}

func TestConsumersShareAGrowingTopicAndReadEachRecordOnce(t *testing.T) {
	c := newCrew(t, 6)
	stopA := c.hire("a", kgo.ServerSideBalancer())
	c.awaitShares(6)
	c.feed(6)
	c.hire("b", kgo.ServerSideBalancer())
	c.hire("c", kgo.ServerSideBalancer())
	c.awaitShares(2, 2, 2)
	c.awaitListed("g consumer Stable")
	c.feed(6)
	grow := &kmsg.CreatePartitionsRequest{TimeoutMillis: 10_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 8}}}
	expectCode(t, brokertest.Call[*kmsg.CreatePartitionsResponse](c.broker.Dial(), grow).Topics[0].ErrorCode, nil)
	c.awaitShares(2, 3, 3)
	stopA()
	c.awaitShares(4, 4)
	c.feed(8)
}

func TestPatternFollowsTopicsAsTheyComeAndGo(t *testing.T) {
	c := newCrew(t, 1)
	c.hire("a", kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^t.*"))
	c.awaitShares(1)
	c.broker.CreateTopic("other", 4)
	c.broker.CreateTopic("t2", 2)
	c.awaitShares(3)
	deletion := &kmsg.DeleteTopicsRequest{TimeoutMillis: 10_000, TopicNames: []string{"t2"}}
	expectCode(t, brokertest.Call[*kmsg.DeleteTopicsResponse](c.broker.Dial(), deletion).Topics[0].ErrorCode, nil)
	c.awaitShares(1)
}

func TestLiveGroupMovesToTheConsumerProtocolAndBack(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			c := newCrew(t, 6)
			stops := []func(){c.hire("old0", kgo.Balancers(balancer)), c.hire("old1", kgo.Balancers(balancer))}
			c.awaitShares(3, 3)
			c.awaitListed("g classic Stable")
			for step, kind := range []string{"consumer", "consumer", "consumer", "classic"} {
				c.feed(6)
				protocol := kgo.Balancers(balancer)
				if step < 2 {
					protocol = kgo.ServerSideBalancer()
				}
				stops = append(stops, c.hire(fmt.Sprint("new", step), protocol))
				c.awaitShares(2, 2, 2)
				c.feed(6)
				stops[step]()
				c.awaitShares(3, 3)
				c.awaitListed("g " + kind + " Stable")
			}
			c.feed(6)
		})
	}
}

func consumerBeat(c *brokertest.Conn, group, memberID string, epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
	req := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: group, MemberID: memberID, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
	if epoch == 0 {
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames, req.Topics = 60_000, []string{"t"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	return brokertest.Call[*kmsg.ConsumerGroupHeartbeatResponse](c, req)
}

func TestMembersOfTheConsumerProtocolSurviveARestart(t *testing.T) {
	b, c, _ := groupBroker(t, briskGroups)
	epoch := consumerBeat(c, "g", "a", 0).MemberEpoch
	consumerBeat(c, "g", "b", 0)
	consumerBeat(c, "g", "a", epoch)
	describe := func() kmsg.ConsumerGroupDescribeResponseGroup {
		return brokertest.Call[*kmsg.ConsumerGroupDescribeResponse](b.Dial(), &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{"g"}}).Groups[0]
	}
	before := describe()
	if before.State != "Reconciling" || len(before.Members[0].TargetAssignment.TopicPartitions[0].Partitions) != 2 {
		t.Fatalf("described as %+v", before)
	}
	b.Restart()
	if after := describe(); !reflect.DeepEqual(before, after) {
		t.Fatalf("was %+v, and is %+v", before, after)
	}
	if resp := consumerBeat(b.Dial(), "g", "b", before.Members[1].MemberEpoch); resp.ErrorCode != 0 || resp.Assignment != nil {
		t.Fatalf("b was told %+v before a had revoked anything", resp)
	}
}

func TestGroupsAreListedByTypeAndState(t *testing.T) {
	_, c, _ := groupBroker(t, nil)
	stableMember(t, c, "a", nil)
	consumerBeat(c, "b", "m", 0)
	consumerBeat(c, "c", "m", 0)
	consumerBeat(c, "c", "m", -1)
	got := []string{listedGroups(c, []string{"Consumer"}, nil), listedGroups(c, nil, []string{"stable"}), listedGroups(c, []string{"classic"}, []string{"Empty"})}
	if want := []string{"b consumer Stable, c consumer Empty", "a classic Stable, b consumer Stable", ""}; !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
}

func TestGroupsOwnSettingsApplyWithinBoundsAndAreKept(t *testing.T) {
	b, c, _ := groupBroker(t, nil)
	g := configured{kmsg.ConfigResourceTypeGroupConfig, "any/../id"}
	expectInterval := func(c *brokertest.Conn, group string, want int32) {
		t.Helper()
		if got := consumerBeat(c, group, "m", 0).HeartbeatIntervalMillis; got != want {
			t.Errorf("%s has the heartbeat interval %d, want %d", group, got, want)
		}
	}
	for _, bad := range []string{"consumer.heartbeat.interval.ms=4999", "consumer.session.timeout.ms=60001", "consumer.unknown=1"} {
		expectCode(t, g.alter(c, bad), kerr.InvalidConfig)
	}
	expectCode(t, configured{g.kind, strings.Repeat("g", 1001)}.alter(c, "consumer.heartbeat.interval.ms=7000"), kerr.InvalidRequest)
	g.mustAlter(t, c, "consumer.heartbeat.interval.ms=7000", "share.isolation.level=read_committed")
	if !strings.Contains(b.Log(), "settings=[share.isolation.level]") {
		t.Errorf("the setting that has no effect was not logged:\n%s", b.Log())
	}
	expectInterval(c, "other", 5000)
	b.Restart()
	c = b.Dial()
	expectInterval(c, g.name, 7000)
	g.mustAlter(t, c, "consumer.heartbeat.interval.ms", "share.isolation.level")
	expectInterval(c, g.name, 5000)
	list := &kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{int8(g.kind)}}
	if left := brokertest.Call[*kmsg.ListConfigResourcesResponse](c, list).ConfigResources; len(left) > 0 {
		t.Errorf("%+v still have settings", left)
	}
}

func TestHandOverGoesOnUnderTheNextCoordinator(t *testing.T) {
	settings := maps.Clone(briskGroups)
	settings["offsets.topic.num.partitions"] = "1"
	cluster := brokertest.StartCluster(t, klamm.Config{Brokers: 3, Settings: settings})
	cluster.CreateTopic("t", []int32{1, 2, 3})
	coordinator := func() (id int32) {
		brokertest.Await(t, true, func() bool {
			c := cluster.DialAny()
			defer c.Close()
			found := brokertest.Call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
			if id = found.NodeID; found.ErrorCode != 0 || !cluster.Running(id) {
				return false
			}
			own := cluster.Dial(id)
			defer own.Close()
			return describedGroup(own, 5).ErrorCode == 0
		})
		return id
	}
	first := coordinator()
	c := cluster.Dial(first)
	configured{kmsg.ConfigResourceTypeGroupConfig, "g"}.mustAlter(t, c, "consumer.heartbeat.interval.ms=77")
	brokertest.Await(t, true, func() bool { return len(consumerBeat(c, "g", "a", 0).Assignment.Topics) == 1 })
	b := consumerBeat(c, "g", "b", 0)

	cluster.Crash(first)
	c = cluster.Dial(coordinator())
	if resp := consumerBeat(c, "g", "b", b.MemberEpoch); resp.ErrorCode != 0 || resp.Assignment != nil || resp.HeartbeatIntervalMillis != 77 {
		t.Fatalf("while a has the partition, b was told %+v", resp)
	}
	expectCode(t, consumerBeat(c, "g", "a", -1).ErrorCode, nil)
	if resp := consumerBeat(c, "g", "b", b.MemberEpoch); resp.Assignment == nil || len(resp.Assignment.Topics) != 1 {
		t.Fatalf("after a had left, b was told %+v", resp)
	}
}
