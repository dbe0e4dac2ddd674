package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxLineBytes is just under Kafka's largest request by default.
const maxLineBytes = 96 << 20

// errInterrupted ends the input, and is no failure.
var errInterrupted = errors.New("interrupted")

// Production says what to make of lines.
type Production struct {
	Topic string
	// Key is that of every record. With KeySeparator, it is what stands before that in each line.
	Key          []byte
	KeySeparator string
	Headers      []kgo.RecordHeader
	// Null is the text, if any, that stands for a null key or value.
	Null *string
	// Partition is a number, "round-robin", or "hash" for the choice that Java's client makes.
	Partition   string
	Compression string
}

// Produced says where a record is.
type Produced struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Produce writes each line as a record, and calls stored for each. It stops at the first that fails.
func (c *Client) Produce(ctx context.Context, p Production, lines io.Reader, stored func(Produced)) error {
	codec, known := codecs[cmp.Or(p.Compression, "none")]
	if !known {
		return fmt.Errorf("the compression is none, gzip, snappy, lz4 or zstd, not %q", p.Compression)
	}
	partitioner, partition, err := partitionerOf(p.Partition)
	if err != nil {
		return err
	}
	producer, err := kgo.NewClient(append(slices.Clone(c.options), kgo.DefaultProduceTopic(p.Topic), kgo.AllowAutoTopicCreation(),
		kgo.RecordPartitioner(partitioner), kgo.ProducerBatchCompression(codec), kgo.RecordDeliveryTimeout(max(c.timeout, time.Second)),
		kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(maxLineBytes+1<<20), kgo.MaxBufferedBytes(maxLineBytes+1<<20))...)
	if err != nil {
		return err
	}
	defer producer.Close()

	failed, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	// A read of a terminal cannot be interrupted, but one of a pipe can.
	piped, pipe := io.Pipe()
	go func() {
		_, err := io.Copy(pipe, lines)
		_ = pipe.CloseWithError(err)
	}()
	context.AfterFunc(failed, func() { _ = piped.Close() })
	defer context.AfterFunc(ctx, func() { _ = pipe.CloseWithError(errInterrupted) })()
	scanner := bufio.NewScanner(piped)
	scanner.Buffer(nil, maxLineBytes)
	// Batches may be as large as a line, for the topic's own limit to decide. So that small lines never add up to
	// more than the usual limit, only this much is under way at once.
	const windowBytes = 512 << 10
	for number, underWay := 1, 0; scanner.Scan() && failed.Err() == nil; number++ {
		if scanner.Err() != nil { // the line was cut short
			break
		}
		r, err := p.record(bytes.Clone(scanner.Bytes()))
		if err != nil {
			fail(fmt.Errorf("line %d: %w", number, err))
			break
		}
		if underWay += sizeOf(r); underWay > windowBytes {
			underWay, _ = sizeOf(r), producer.Flush(failed)
		}
		if r.Partition = partition; failed.Err() != nil {
			break
		}
		producer.Produce(context.WithoutCancel(ctx), r, func(r *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("line %d: %w", number, explain("topic", p.Topic, err)))
			} else {
				stored(Produced{r.Topic, r.Partition, r.Offset})
			}
		})
	}
	if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
		fail(fmt.Errorf("a line is longer than %d MiB", maxLineBytes>>20))
	} else if err != nil && !errors.Is(err, errInterrupted) {
		fail(err)
	}
	return cmp.Or(producer.Flush(context.WithoutCancel(ctx)), context.Cause(failed))
}

func sizeOf(r *kgo.Record) int {
	const overhead = 20
	size := overhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += overhead + len(h.Key) + len(h.Value)
	}
	return size
}

func partitionerOf(text string) (kgo.Partitioner, int32, error) {
	switch partition, err := strconv.ParseUint(text, 10, 31); {
	case text == "" || text == "hash":
		return kgo.StickyKeyPartitioner(nil), 0, nil
	case text == "round-robin":
		return kgo.RoundRobinPartitioner(), 0, nil
	case err == nil:
		return kgo.ManualPartitioner(), int32(partition), nil
	}
	return nil, 0, fmt.Errorf("the partition is a number, hash or round-robin, not %q", text)
}

func (p Production) record(line []byte) (*kgo.Record, error) {
	r := &kgo.Record{Key: p.Key, Value: line, Headers: p.Headers}
	if p.KeySeparator != "" {
		var found bool
		if r.Key, r.Value, found = bytes.Cut(line, []byte(p.KeySeparator)); !found {
			return nil, fmt.Errorf("there is no %q between a key and a value", p.KeySeparator)
		}
	}
	if p.Null != nil && string(r.Key) == *p.Null {
		r.Key = nil
	}
	if p.Null != nil && string(r.Value) == *p.Null {
		r.Value = nil
	}
	return r, nil
}
