package klammtest_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm/klamm/klammtest"
)

func hastyClient(t *testing.T, kafka *klammtest.Cluster, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(kafka.Addrs()...), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0),
		kgo.FetchMaxWait(50*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return time.Millisecond }))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func send(t *testing.T, client *kgo.Client, topic string) error {
	return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr()
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(5*time.Millisecond); !holds(); <-ticks {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

func TestOnlyALostReplyRepeatsARecordAndOnlyWithoutIdempotence(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		fault   klammtest.Fault
		options []kgo.Opt
		stored  int64
	}{
		{klammtest.Fault{LoseReply: true}, []kgo.Opt{kgo.DisableIdempotentWrite()}, 3},
		{klammtest.Fault{LoseReply: true}, nil, 1},
		{klammtest.Fault{Disconnect: true}, []kgo.Opt{kgo.DisableIdempotentWrite()}, 1},
		{klammtest.Fault{Error: "not_enough_replicas"}, []kgo.Opt{kgo.DisableIdempotentWrite()}, 1},
	} {
		kafka := klammtest.New(t, klammtest.Topic("orders", 1))
		c.fault.API, c.fault.Times = "produce", 2
		fault, client := kafka.Inject(c.fault), hastyClient(t, kafka, c.options...)
		err := send(t, client, "orders")
		ends, _ := kadm.NewClient(client).ListEndOffsets(t.Context(), "orders")
		if err != nil || fault.Hits() != 2 || ends["orders"][0].Offset != c.stored {
			t.Errorf("%+v: %v, with %d hits and the ends %v", c.fault, err, fault.Hits(), ends)
		}
	}
}

func TestFaultHitsOnlyItsClientAndTopicUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	kafka := klammtest.New(t, klammtest.Topic("orders", 1), klammtest.Topic("prices", 1))
	fault := kafka.Inject(klammtest.Fault{API: "Produce", Client: "shop", Topic: "orders", Error: "TOPIC_AUTHORIZATION_FAILED"})
	shop := hastyClient(t, kafka, kgo.ClientID("shop"))
	if err := send(t, shop, "orders"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
	others := errors.Join(send(t, shop, "prices"), send(t, hastyClient(t, kafka), "orders"))
	fault.Remove()
	if err := errors.Join(others, send(t, shop, "orders")); err != nil {
		t.Error(err)
	}
}

func TestErrorReachesAConsumerThatIsInASession(t *testing.T) {
	t.Parallel()
	kafka := klammtest.New(t, klammtest.Topic("orders", 1))
	client := hastyClient(t, kafka, kgo.ConsumeTopics("orders"))
	if err := errors.Join(send(t, client, "orders"), client.PollFetches(t.Context()).Err()); err != nil {
		t.Fatal(err)
	}
	kafka.Inject(klammtest.Fault{API: "Fetch", Topic: "orders", Error: "TOPIC_AUTHORIZATION_FAILED", Times: 1})
	if err := client.PollFetches(t.Context()).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("got %v", err)
	}
}

func TestSeedDecidesWhichRequestsAreHit(t *testing.T) {
	t.Parallel()
	kafka := klammtest.New(t)
	broker := hastyClient(t, kafka).SeedBrokers()[0]
	hits := func(seed uint64) (codes string) {
		defer kafka.Inject(klammtest.Fault{API: "ListGroups", Error: "7", Chance: 0.5, Seed: seed}).Remove()
		for range 40 {
			resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(t.Context(), broker)
			if err != nil {
				t.Fatal(err)
			}
			codes += fmt.Sprint(resp.ErrorCode)
		}
		return codes
	}
	if first, again, other := hits(1), hits(1), hits(2); first != again || first == other {
		t.Errorf("got %s, %s and %s", first, again, other)
	}
}

func TestDelayHoldsARequestUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	kafka := klammtest.New(t, klammtest.Topic("orders", 1))
	fault, client, sent := kafka.Inject(klammtest.Fault{API: "Produce", Delay: 10 * time.Minute}), hastyClient(t, kafka), make(chan error, 1)
	go func() { sent <- send(t, client, "orders") }()
	until(t, "a hit", func() bool { return fault.Hits() == 1 })
	if ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), "orders"); err != nil || ends["orders"][0].Offset != 0 {
		t.Errorf("while it is held: %v, %v", ends, err)
	}
	fault.Remove()
	if err := <-sent; err != nil {
		t.Error(err)
	}
}

func TestStalledFollowerLeavesTheISRAndComesBack(t *testing.T) {
	t.Parallel()
	kafka := klammtest.New(t, klammtest.Brokers(3), klammtest.Topic("orders", 1), klammtest.Setting("replica.lag.time.max.ms", "1000"))
	client := hastyClient(t, kafka)
	partition := func() kadm.PartitionDetail {
		topics, _ := kadm.NewClient(client).ListTopics(t.Context(), "orders")
		return topics["orders"].Partitions[0]
	}
	stall := kafka.Stall(int(partition().Replicas[1]))
	if err := send(t, client, "orders"); err != nil {
		t.Fatal(err)
	}
	until(t, "an ISR of two", func() bool { return len(partition().ISR) == 2 })
	stall.Remove()
	until(t, "an ISR of three", func() bool { return len(partition().ISR) == 3 })
}

func TestPoseIsTakenForThatRelease(t *testing.T) {
	t.Parallel()
	kafka := klammtest.New(t, klammtest.Brokers(2), klammtest.Topic("orders", 1))
	for release, produce := range map[string]int16{"0.10.2": 2, "2.1": 7, "2.8": 9, "3.9": 11, "": 13} {
		kafka.Pose(release)
		client := hastyClient(t, kafka, kgo.DisableIdempotentWrite())
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "test", "1"
		resp, err := req.RequestWith(t.Context(), client)
		if err = errors.Join(err, send(t, client, "orders")); err != nil {
			t.Fatal(release, err)
		}
		if got, _ := kversion.FromApiVersionsResponse(resp).LookupMaxKeyVersion(kmsg.Produce.Int16()); got != produce || release != "" && resp.FinalizedFeatures != nil {
			t.Errorf("as %q it offers Produce v%d and %v", release, got, resp.FinalizedFeatures)
		}
	}
}
