//go:build compat

package badinput

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// conn is a client with no manners: it sends any bytes.
type conn struct{ *net.TCPConn }

func dial(t testing.TB, addr string) conn {
	t.Helper()
	c, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	if err := c.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		t.Fatal(err)
	}
	return conn{c.(*net.TCPConn)}
}

func frame(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("badinput")).AppendRequest(nil, req, 1)
}

// exchange sends an encoded request and decodes the answer, which must be of a version without tagged fields.
func (c conn) exchange(request []byte, response kmsg.Response) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return err
	}
	answer := make([]byte, size)
	if _, err := io.ReadFull(c, answer); err != nil {
		return err
	}
	const correlationID = 4
	return response.ReadFrom(answer[correlationID:])
}

// awaitClose succeeds if the broker closes the connection without a word.
func (c conn) awaitClose() error {
	n, err := io.Copy(io.Discard, c) // a reset is a close too
	switch {
	case n > 0:
		return fmt.Errorf("the broker answered with %d bytes", n)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errors.New("the broker left the connection open")
	}
	return nil
}

const (
	produceBeforeZstd = 6
	produceVersion    = 8 // the first with record errors
)

func produceFrame(version int16, topic string, records []byte) []byte {
	return frame(&kmsg.ProduceRequest{
		Version: version, Acks: -1, TimeoutMillis: 30_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}},
	})
}

// produce sends a Produce request for one partition, and returns that partition's answer.
func (c conn) produce(version int16, request []byte) (answer kmsg.ProduceResponseTopicPartition, err error) {
	response := kmsg.ProduceResponse{Version: version}
	if err := c.exchange(request, &response); err != nil {
		return answer, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return answer, fmt.Errorf("not an answer for one partition: %+v", response)
	}
	return response.Topics[0].Partitions[0], nil
}

// createTopic makes a topic of one partition, and returns once that has a leader.
func createTopic(t testing.TB, addr, name string, settings map[string]string) {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1}
	for name, value := range settings {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	c := dial(t, addr)
	defer c.Close()
	response := kmsg.CreateTopicsResponse{Version: 4}
	request := kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
	if err := c.exchange(frame(&request), &response); err != nil {
		t.Fatal(err)
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		t.Fatalf("creating %s: %v", name, err)
	}
	harness.Eventually(t, func() error {
		_, err := c.endOffset(name)
		return err
	})
}

func (c conn) endOffset(topic string) (int64, error) {
	const latest = -1
	request := kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: latest}}},
	}}
	response := kmsg.ListOffsetsResponse{Version: 1}
	if err := c.exchange(frame(&request), &response); err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}
