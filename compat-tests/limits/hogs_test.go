//go:build compat && slow

package limits

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/batch/batchtest"
)

const maxFrameBytes = 100 * mib

// A hog tries to keep the broker's memory for as long as its connection lasts. The broker may close that.
type hog struct {
	name        string
	connections int
	// hold returns once it has taken what it can.
	hold func(ctx context.Context, c conn) error
}

func hogs() []hog {
	waitForEver := func(req *kmsg.FetchRequest) []byte {
		req.MinBytes, req.MaxWaitMillis = math.MaxInt32, math.MaxInt32
		return frame(req)
	}
	longName := kmsg.NewRequestFormatter(kmsg.FormatterClientID(strings.Repeat("x", 32_000)))
	return []hog{
		{"trickles a header", 200, trickle(100, 0)},
		{"trickles a small frame", 200, trickle(50_000, 5000)},
		{"trickles a usual frame", 100, trickle(mib, 5000)},
		{"trickles a largest frame", 10, trickle(maxFrameBytes, 5000)},
		{"never reads metadata", 100, neverRead(frame(&kmsg.MetadataRequest{Version: 8}), 50)},
		{"never reads the list of groups", 100, neverRead(frame(&kmsg.ListGroupsRequest{Version: 4}), 10)},
		{"never reads the list of transactions", 50, neverRead(frame(&kmsg.ListTransactionsRequest{}), 2)},
		{"never reads large ranges", 100, neverRead(frame(fetchRequest(producersTopic, producerPartitions)), 10)},
		{"never reads small ranges", 100, neverRead(frame(fetchRequest(wideTopic, 1000)), 5)},
		{"never reads acknowledgements", 20, neverRead(frame(produceRequest("missing", 20_000, nil)), 20)},
		{"waits in a wide fetch", 100, neverRead(waitForEver(fetchRequest(wideTopic, 30_000)), 1)},
		{"waits in a classic group", 300, neverRead(padded(frame(joinRequest(3, stuckGroup, 100)), 1_000_000), 1)},
		{"has a long client id", 1000, neverRead(longName.AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 1), 1)},
	}
}

// padded adds spare bytes to a frame.
func padded(frame []byte, spare int) []byte {
	frame = append(frame, make([]byte, spare)...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// trickle sends the first bytes of a Produce at once, and some of the rest one by one.
func trickle(size, first int) func(context.Context, conn) error {
	start := padded(frame(produceRequest(wideTopic, 1, nil)), first)
	binary.BigEndian.PutUint32(start, uint32(size))
	return func(ctx context.Context, c conn) error {
		_, err := c.Write(start[:first])
		for _, next := range start[first:] {
			if err != nil || !harness.Pause(ctx, 500*time.Millisecond) {
				break
			}
			_, err = c.Write([]byte{next})
		}
		return err
	}
}

// neverRead sends a request so many times that the answers do not fit in the sockets.
func neverRead(request []byte, times int) func(context.Context, conn) error {
	requests := bytes.Repeat(request, times)
	return func(_ context.Context, c conn) error {
		_ = c.SetReadBuffer(4096)
		_ = c.SetWriteDeadline(time.Now().Add(20 * time.Second)) // the broker may stop reading too
		_, err := c.Write(requests)
		return err
	}
}

// largestProduce returns a request whose frame has the most bytes allowed.
func largestProduce() (*kmsg.ProduceRequest, []byte) {
	req := produceRequest(wideTopic, 1, []byte{})
	batch := make([]byte, maxFrameBytes+4-len(frame(req)))
	copy(batch, batchtest.New(0, batchtest.Record(0, 0, nil, nil)).Bytes())
	req.Topics[0].Partitions[0].Records = batchtest.Seal(batch)
	return req, frame(req)
}

// sendLargest tries again if the broker takes it for stalled, as it may on a busy machine.
func sendLargest(ctx context.Context, addr string, req kmsg.Request, encoded []byte) error {
	for {
		c, err := dial(ctx, addr)
		if err != nil {
			return err
		}
		_, _ = c.Write(encoded) // the read fails too
		resp, err := c.receive(req)
		if c.close(); err != nil {
			continue
		}
		if code := resp.(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode; code != kerr.MessageTooLarge.Code {
			return fmt.Errorf("a largest frame was answered with error %d", code)
		}
		return nil
	}
}
