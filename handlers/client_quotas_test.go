package handlers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

// setQuota sets the quota of an entity of one type. A nil name is the default, and a value of 0 removes it.
func setQuota(t *testing.T, c *brokertest.Conn, entityType string, name *string, key string, value float64) {
	t.Helper()
	resp := brokertest.Call[*kmsg.AlterClientQuotasResponse](c, &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: entityType, Name: name}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: value, Remove: value == 0}},
	}}})
	expectCode(t, resp.Entries[0].ErrorCode, nil)
}

// kilobytes at ten bytes a second earn a throttle time that outlasts any test.
func kilobytes(n int) string { return strings.Repeat("x", n*1000) }

func TestQuotasSurviveARestartAndUnenforcedOnesAreLogged(t *testing.T) {
	b := brokertest.Start(t, nil)
	setQuota(t, b.Dial(), "user", new("a/b"), "producer_byte_rate", 5)
	setQuota(t, b.Dial(), "client-id", nil, "consumer_byte_rate", 6)
	setQuota(t, b.Dial(), "client-id", nil, "consumer_byte_rate", 0)
	setQuota(t, b.Dial(), "ip", nil, "connection_creation_rate", 7)
	if strings.Count(b.Log(), "not enforced") != 1 || !strings.Contains(b.Log(), "quota=connection_creation_rate") {
		t.Errorf("logged %s", b.Log())
	}
	b.Restart()
	got := brokertest.Call[*kmsg.DescribeClientQuotasResponse](b.Dial(), &kmsg.DescribeClientQuotasRequest{}).Entries
	if len(got) != 2 || got[0].Entity[0].Name != nil || got[0].Values[0].Value != 7 || *got[1].Entity[0].Name != "a/b" || got[1].Values[0].Value != 5 {
		t.Errorf("described %+v", got)
	}
}

func TestProducerOverItsQuotaIsStoredAndToldToWait(t *testing.T) {
	b, admin := brokerWithTopic(t, 1, "flush.messages", "1") // which makes the replies wait
	b.CreateTopic("unflushed", 1)
	produce := func(topic string, version int16) int32 {
		req := produceRequest(topic, 0, batchOf(kilobytes(10)))
		req.Version = version
		resp := brokertest.Call[*kmsg.ProduceResponse](b.Dial(), req)
		expectCode(t, resp.Topics[0].Partitions[0].ErrorCode, nil)
		return resp.ThrottleMillis
	}
	setQuota(t, admin, "client-id", new("other"), "producer_byte_rate", 10)
	setQuota(t, admin, "user", nil, "consumer_byte_rate", 10)
	if got := produce("t", 9); got != 0 {
		t.Errorf("quotas that are not its own throttle it for %d ms", got)
	}
	setQuota(t, admin, "user", new("ANONYMOUS"), "producer_byte_rate", 10)
	if first, second := produce("t", 9), produce("unflushed", 3); first < 990_000 || first > 1_010_000 || second < 1_900_000 {
		t.Errorf("two connections of a user are throttled for %d and %d ms, want about 1,000 and 2,000 s", first, second)
	}
	setQuota(t, admin, "user", new("ANONYMOUS"), "producer_byte_rate", 0)
	if got := produce("t", 9); got != 0 {
		t.Errorf("a removed quota throttles it for %d ms", got)
	}
}

func TestClientsThatIgnoreTheirQuotaAreNotHeard(t *testing.T) {
	b, admin := brokerWithTopic(t, 1)
	setQuota(t, admin, "client-id", nil, "producer_byte_rate", 10_000)
	setQuota(t, admin, "client-id", nil, "consumer_byte_rate", 10_000)
	unacknowledged := produceRequest("t", 0, batchOf(kilobytes(102))) // 200 ms beyond the burst
	unacknowledged.Acks = 0
	for _, req := range []kmsg.Request{unacknowledged, fetchRequest("t", 0)} {
		c, began := b.Dial(), time.Now()
		if c.Send(req); req != unacknowledged {
			c.Receive()
		}
		brokertest.Call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
		if took := time.Since(began); took < 200*time.Millisecond {
			t.Errorf("the request after a %s was answered within %v", kmsg.NameForKey(req.Key()), took)
		}
	}
}

func TestConsumerOverItsQuotaGetsNothingOnAnyConnection(t *testing.T) {
	for _, version := range []int16{1, 4, 12} {
		b, c := brokerWithTopic(t, 1)
		mustProduce(t, c, "t", 0, batchOf(kilobytes(10)))
		mustProduce(t, c, "t", 0, batchOf(kilobytes(10)))
		setQuota(t, c, "client-id", new("test"), "consumer_byte_rate", 10)
		req := fetchRequest("t", 0)
		req.Version = version
		first := brokertest.Call[*kmsg.FetchResponse](b.Dial(), req)
		if got := len(partitionsIn(first)[0].RecordBatches); got < 10_000 || got > 11_000 || first.ThrottleMillis < 990_000 || first.ThrottleMillis > 1_010_000 {
			t.Errorf("v%d got %d bytes and %d ms, want one batch and about 1,000 s", version, got, first.ThrottleMillis)
		}
		req.SessionEpoch = 0
		if second := brokertest.Call[*kmsg.FetchResponse](b.Dial(), req); len(second.Topics) > 0 || second.ThrottleMillis < 900_000 || second.SessionID != 0 {
			t.Errorf("v%d then got %+v", version, second)
		}
	}
}

func TestThrottledFetchKeepsItsSession(t *testing.T) {
	b, admin := brokerWithTopic(t, 1)
	mustProduce(t, admin, "t", 0, batchOf(kilobytes(10)))
	mustProduce(t, admin, "t", 0, batchOf("second"))
	setQuota(t, admin, "user", nil, "consumer_byte_rate", 10)
	fetch := func(req *kmsg.FetchRequest, id, epoch int32) *kmsg.FetchResponse {
		req.Version, req.SessionID, req.SessionEpoch = 12, id, epoch
		resp := brokertest.Call[*kmsg.FetchResponse](b.Dial(), req)
		expectCode(t, resp.ErrorCode, nil)
		return resp
	}
	id := fetch(fetchRequest("t", 0), 0, 0).SessionID
	if resp := fetch(fetchRequest("t", 1), id, 1); id == 0 || resp.SessionID != id || len(resp.Topics) > 0 {
		t.Fatalf("session %d went on with %+v", id, resp)
	}
	setQuota(t, admin, "user", nil, "consumer_byte_rate", 0)
	expectValues(t, partitionsIn(fetch(fetchRequest("t"), id, 2))[0], "second")
}

func TestFollowersHaveNoQuota(t *testing.T) {
	cluster := brokertest.StartCluster(t, klamm.Config{Brokers: 2})
	cluster.CreateTopic("t", []int32{1, 2})
	cluster.AwaitLeader("t", 1, 1, 2)
	setQuota(t, cluster.Dial(2), "user", nil, "consumer_byte_rate", 10)
	c := cluster.Dial(1)
	for range 3 {
		req := produceRequest("t", 0, batchOf(kilobytes(10)))
		req.Acks, req.TimeoutMillis = -1, 20_000
		expectCode(t, produced(c, req).ErrorCode, nil)
	}
	if resp := brokertest.Call[*kmsg.FetchResponse](c, fetchRequest("t", 0)); resp.ThrottleMillis == 0 || len(resp.Topics) != 1 {
		t.Errorf("a consumer got %d topics and %d ms, want the quota to be its alone", len(resp.Topics), resp.ThrottleMillis)
	}
}
