//go:build compat

package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
)

const inFlight, valueBytes, recordBytes = 5, 100, 110

// rawConn sends frames that were encoded once, so that the load costs little of the machine.
type rawConn struct {
	socket      net.Conn
	in          *bufio.Reader
	answer      []byte
	sent, heard uint32
}

func dialRaw(ctx context.Context, addr string) (*rawConn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	return &rawConn{socket: socket, in: bufio.NewReader(socket)}, socket.SetDeadline(deadline)
}

func (c *rawConn) close() { _ = c.socket.Close() }

// frameOf takes a request of a flexible version.
func frameOf(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, req, 0)
}

func (c *rawConn) send(frame []byte) error {
	c.sent++
	binary.BigEndian.PutUint32(frame[8:], c.sent)
	_, err := c.socket.Write(frame)
	return err
}

// receive decodes the next answer. Its byte fields are valid until the one after.
func (c *rawConn) receive(resp kmsg.Response) error {
	const headerBytes = 9 // size, correlation id, no tags
	header, err := c.in.Peek(headerBytes)
	if err != nil {
		return err
	}
	if c.heard++; binary.BigEndian.Uint32(header[4:]) != c.heard {
		return fmt.Errorf("answer %d came where %d was due", binary.BigEndian.Uint32(header[4:]), c.heard)
	}
	size := 4 + int(binary.BigEndian.Uint32(header))
	c.answer = slices.Grow(c.answer[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.answer); err != nil {
		return err
	}
	return resp.ReadFrom(c.answer[headerBytes:])
}

// pipeline keeps five requests in flight, until a round's time is up or it has sent the most. It writes each by
// itself, as clients do, and returns how many were answered.
func (c *rawConn) pipeline(most int, frame func(i int) []byte, check func(i int) error) (int, error) {
	began, sent := time.Now(), 0
	for heard := 0; ; heard++ {
		for ; sent < min(most, heard+inFlight) && time.Since(began) < roundTime; sent++ {
			if err := c.send(frame(sent)); err != nil {
				return heard, err
			}
		}
		if heard == sent {
			return heard, nil
		}
		if err := check(heard); err != nil {
			return heard, err
		}
	}
}

// batchOf returns records of 100 B. They are text that zstd shrinks to about a third.
func batchOf(records int, codec batch.Codec) batch.Batch {
	random, builder := rand.New(rand.NewPCG(1, 2)), batch.Builder{Codec: codec}
	for range records {
		text := fmt.Appendf(nil, `{"order":%d,"customer":"%x","state":"shipped","price":%.2f,"note":"%x"}%*s`,
			random.Int32(), random.Uint32(), random.Float64()*500, random.Uint64(), valueBytes, "")
		builder.Add(time.Now().UnixMilli(), nil, text[:valueBytes])
	}
	return builder.Build()
}

// rawProducer writes one batch again and again, with acks=all, and checks the offset that each gets.
type rawProducer struct {
	*rawConn
	frames  [][]byte // taken in turn
	turn    int
	records int64
	ends    []int64 // of each partition
}

// newRawProducer writes to that many partitions from 0, so many in each request.
func newRawProducer(ctx context.Context, addr, topic string, b batch.Batch, partitions, perRequest int) (*rawProducer, error) {
	conn, err := dialRaw(ctx, addr)
	p := &rawProducer{rawConn: conn, records: int64(b.RecordCount()), ends: make([]int64, partitions)}
	for first := 0; first < partitions; first += perRequest {
		t := kmsg.ProduceRequestTopic{Topic: topic}
		for i := range perRequest {
			t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(first + i), Records: b})
		}
		p.frames = append(p.frames, frameOf(&kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{t}}))
	}
	return p, err
}

func (p *rawProducer) round() (int, error) { return p.produce(roundBytes / len(p.frames[0])) }

// fill sends that many requests, however long they take.
func (p *rawProducer) fill(requests int) error {
	for requests > 0 {
		sent, err := p.produce(requests)
		if requests -= sent; err != nil {
			return err
		}
	}
	return nil
}

func (p *rawProducer) produce(most int) (int, error) {
	resp := kmsg.ProduceResponse{Version: 12}
	next := func(int) []byte {
		p.turn++
		return p.frames[(p.turn-1)%len(p.frames)]
	}
	return p.pipeline(most, next, func(int) error {
		if err := p.receive(&resp); err != nil {
			return err
		}
		if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != len(p.ends)/len(p.frames) {
			return errors.New("an answer lacks partitions")
		}
		for i := range resp.Topics[0].Partitions {
			answer := &resp.Topics[0].Partitions[i]
			if answer.ErrorCode != 0 || answer.BaseOffset != p.ends[answer.Partition] {
				return fmt.Errorf("offset %d came where %d was due, with error code %d", answer.BaseOffset, p.ends[answer.Partition], answer.ErrorCode)
			}
			p.ends[answer.Partition] += p.records
		}
		return nil
	})
}

func fetchFrame(topic string, offset int64, maxBytes int) []byte {
	req, p := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, int32(maxBytes)
	req.Version, req.MinBytes, req.MaxBytes = 12, 1, int32(maxBytes)
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{p}}}
	return frameOf(req)
}

// receiveBatches checks that the next answer holds batches that follow on from an offset, and returns their size.
func (c *rawConn) receiveBatches(offset int64, checkCRC bool) (size int, _ error) {
	resp := kmsg.FetchResponse{Version: 12}
	if err := c.receive(&resp); err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, errors.New("an answer lacks its partition")
	}
	answer := resp.Topics[0].Partitions[0]
	for b := range batch.All(answer.RecordBatches) {
		if b.BaseOffset() != offset || checkCRC && !b.ValidCRC() {
			return 0, fmt.Errorf("the batch at offset %d is misplaced or damaged", offset)
		}
		offset, size = b.LastOffset()+1, size+len(b)
	}
	if size == 0 {
		return 0, fmt.Errorf("no batch at offset %d, and error code %d", offset, answer.ErrorCode)
	}
	return size, nil
}
