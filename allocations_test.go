//go:build !race

// The race detector makes pools drop their contents, so "make test-go" runs this file without it.

package klamm_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
)

// quietConn allocates nothing itself, so that all allocations in the process are the broker's.
type quietConn struct {
	t      *testing.T
	socket net.Conn
	answer []byte
}

func dialQuietly(t *testing.T, addr string) *quietConn {
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return &quietConn{t, socket, make([]byte, 4<<20)}
}

// pin sends a request many times, fails if the broker allocates more than so often for each, and decodes the last answer.
func pin[Response kmsg.Response](c *quietConn, what string, req kmsg.Request, most float64) Response {
	c.t.Helper()
	frame := new(kmsg.RequestFormatter).AppendRequest(nil, req, 1)
	got := testing.AllocsPerRun(pinnedRuns, func() {
		_, err := c.socket.Write(frame)
		if err == nil {
			_, err = io.ReadFull(c.socket, c.answer[:4])
		}
		if err == nil {
			c.answer = c.answer[:binary.BigEndian.Uint32(c.answer[:4])]
			_, err = io.ReadFull(c.socket, c.answer)
		}
		if err != nil {
			c.t.Fatal(err)
		}
	})
	if got > most {
		c.t.Errorf("%s allocates %v times, and is pinned to %v", what, got, most)
	}
	resp := req.ResponseKind()
	if err := resp.ReadFrom(c.answer[5:]); err != nil {
		c.t.Fatal(err)
	}
	return resp.(Response)
}

const pinnedRuns = 200

// load is a request's worth of records.
type load struct {
	partitions, records int
	codec               batch.Codec
}

func (l load) String() string {
	return fmt.Sprintf("%d records (%v) in each of %d partitions", l.records, l.codec, l.partitions)
}

func (l load) pinProduce(c *quietConn, topic [16]byte, most float64) {
	c.t.Helper()
	builder := batch.Builder{Codec: l.codec}
	for range l.records {
		builder.Add(time.Now().UnixMilli(), nil, make([]byte, 100))
	}
	b, sent := builder.Build(), kmsg.ProduceRequestTopic{TopicID: topic}
	for i := range int32(l.partitions) {
		sent.Partitions = append(sent.Partitions, kmsg.ProduceRequestTopicPartition{Partition: i, Records: b})
	}
	req := &kmsg.ProduceRequest{Version: 13, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{sent}}
	last := pin[*kmsg.ProduceResponse](c, "a Produce of "+l.String(), req, most).Topics[0].Partitions[l.partitions-1]
	if last.ErrorCode != 0 || last.BaseOffset != int64(pinnedRuns*l.records) {
		c.t.Errorf("the last Produce of %v got %+v", l, last)
	}
}

func (l load) pinFetch(c *quietConn, topic [16]byte, most float64) {
	c.t.Helper()
	req, wanted := kmsg.NewPtrFetchRequest(), kmsg.FetchRequestTopic{TopicID: topic}
	for i := range int32(l.partitions) {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = i, int64(pinnedRuns*l.records), 1<<20
		wanted.Partitions = append(wanted.Partitions, p)
	}
	req.Version, req.MinBytes, req.Topics = 17, 1, []kmsg.FetchRequestTopic{wanted}
	last := pin[*kmsg.FetchResponse](c, "a Fetch of "+l.String(), req, most).Topics[0].Partitions[l.partitions-1]
	if last.ErrorCode != 0 || len(last.RecordBatches) == 0 {
		c.t.Errorf("the last Fetch of %v got %+v", l, last)
	}
}

func TestAllocationsOfProduceAndFetchDoNotGrowWithTheRecords(t *testing.T) {
	b := brokertest.Start(t, nil)
	c := dialQuietly(t, b.Addr)
	for i, l := range []load{{1, 1, batch.None}, {1, 1000, batch.None}, {1, 600, batch.Zstd}, {1, 600, batch.LZ4}, {50, 1, batch.None}} {
		topic := b.CreateTopic(fmt.Sprint("topic-", i), int32(l.partitions))
		// Six are kmsg's request and response. Many partitions are shared out, and an index grows now and then.
		l.pinProduce(c, topic, float64(6+l.partitions/5))
		// Without a session, each fetch makes an entry for each partition.
		l.pinFetch(c, topic, float64(17+5*l.partitions/2))
	}
}

func TestAllocationsOfAReplicatedProduceStayFew(t *testing.T) {
	cluster := brokertest.StartCluster(t, klamm.Config{Brokers: 3})
	topic := cluster.CreateTopic("replicated", []int32{1, 2, 3})
	cluster.AwaitLeader("replicated", 1, 1, 2, 3)
	// That is the leader and both followers, with a fetch each.
	load{1, 100, batch.None}.pinProduce(dialQuietly(t, cluster.Addr(1)), topic, 85)
}
