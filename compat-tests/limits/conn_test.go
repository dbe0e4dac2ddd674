//go:build compat && slow

package limits

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// conn is a client with no manners. It is closed when its context ends.
type conn struct {
	*net.TCPConn
	stop func() bool
}

func dial(ctx context.Context, addr string) (conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return conn{}, err
	}
	return conn{c.(*net.TCPConn), context.AfterFunc(ctx, func() { c.Close() })}, nil
}

func (c conn) close() {
	c.stop()
	c.Close()
}

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("flood"))

func frame(req kmsg.Request) []byte { return formatter.AppendRequest(nil, req, 1) }

// receive reads the answer to a request.
func (c conn) receive(req kmsg.Request) (kmsg.Response, error) {
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	answer := make([]byte, size)
	if _, err := io.ReadFull(c, answer); err != nil {
		return nil, err
	}
	resp, header := req.ResponseKind(), 4
	if resp.IsFlexible() {
		header++
	}
	return resp, resp.ReadFrom(answer[header:])
}

func ask[Response kmsg.Response](c conn, req kmsg.Request) (resp Response, err error) {
	if _, err := c.Write(frame(req)); err != nil {
		return resp, err
	}
	answer, err := c.receive(req)
	if err != nil {
		return resp, err
	}
	return answer.(Response), nil
}

// produceRequest gives each of a topic's first partitions the same records.
func produceRequest(topic string, partitions int, records []byte) *kmsg.ProduceRequest {
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for p := range int32(partitions) {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: records})
	}
	return &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{t}}
}

// fetchRequest reads a topic's first partitions from their start, without a session.
func fetchRequest(topic string, partitions int) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaID, req.MaxBytes, req.SessionEpoch = 11, -1, 50*mib, -1
	t := kmsg.FetchRequestTopic{Topic: topic}
	for p := range int32(partitions) {
		t.Partitions = append(t.Partitions, kmsg.FetchRequestTopicPartition{Partition: p, CurrentLeaderEpoch: -1, PartitionMaxBytes: 50 * mib})
	}
	req.Topics = append(req.Topics, t)
	return req
}

func isClosed(err error) bool {
	_, failed := errors.AsType[*net.OpError](err)
	return failed || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
