//go:build compat

package parity

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// logWalk writes, reads, trims and reshapes one topic. It remembers just enough to aim near the edges.
type logWalk struct {
	dice
	topic     topic
	ends      map[int32]int64
	trimmed   bool
	producers []int64
	last      map[producerAt]batch
}

type producerAt struct {
	producer  int64
	partition int32
}

func TestRandomLogSequences(t *testing.T) {
	runSequences(t, func(d dice) []step {
		w := &logWalk{dice: d, producers: []int64{d.producer(), d.producer()}}
		w.create()
		return []step{
			{25, func() { w.write(w.partition(), w.batch()) }},
			{35, w.writeInSequence},
			{30, w.read},
			{20, w.search},
			{5, w.trim},
			{6, func() { w.sendAtAny(0, describeProducers(w.topic, w.partition())) }},
			{4, func() {
				w.sendAtAny(0, endOfEpoch(w.topic, w.partition(), pick(d, int32(-1), 0, 1), pick(d, int32(-1), 0, 1)))
			}},
			{2, func() { w.sendAtAny(4, metadata(w.topic.name)) }},
			{2, func() {
				w.sendAtAny(0, &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: w.topic.name, Partitions: []int32{0, 1, 2}}}})
			}},
			{3, w.reconfigure},
			{1, func() { w.sendAtAny(0, grow(w.topic, pick(d, int32(2), 3))) }},
			{1, w.recreate},
		}
	})
}

func (w *logWalk) create() {
	w.topic, w.ends, w.last, w.trimmed = w.scenario.topic("orders", 2), map[int32]int64{}, map[producerAt]batch{}, false
}

func (w *logWalk) recreate() {
	w.sendAtAny(0, deleteTopics(w.topic.name))
	w.read()
	w.write(0, w.batch())
	w.create()
}

// partition is mostly 0, and sometimes one that may not exist.
func (w *logWalk) partition() int32 { return pick(w.dice, int32(0), 0, 0, 0, 1, 1, 2) }

// offset lies in the log, or just outside it.
func (w *logWalk) offset(partition int32) int64 { return w.Int64N(w.ends[partition]+3) - 1 }

func (w *logWalk) batch() batch {
	values := make([]string, 1+w.IntN(4))
	for i := range values {
		values[i] = pick(w.dice, "", "a=", "b=", "c=", "d=") + strings.Repeat("x", w.IntN(60))
	}
	return records(values...).at(anHourAgo + 5*w.Int64N(200)).with(w.IntN(len(codecs)))
}

// write reports whether Kafka took the batch.
func (w *logWalk) write(partition int32, b batch) bool {
	req := produce(w.topic, partition, b)
	req.Acks = pick(w.dice, int16(1), -1)
	answer := w.sendAtAny(firstProduceVersion, req).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if answer.ErrorCode != 0 {
		w.hangUp() // or Klamm would remember it: see first-batch-is-not-overtaken
		return false
	}
	w.ends[partition] = max(w.ends[partition], answer.BaseOffset+int64(b.NumRecords))
	return true
}

// writeInSequence mostly goes on from the producer's last batch. It also retries, skips and changes its epoch.
func (w *logWalk) writeInSequence() {
	at := producerAt{pick(w.dice, w.producers...), w.partition()}
	last, known := w.last[at]
	epoch, next := last.ProducerEpoch, last.FirstSequence+last.NumRecords
	b := pick(w.dice,
		w.batch().from(at.producer, epoch, next), w.batch().from(at.producer, epoch, next), w.batch().from(at.producer, epoch, next),
		w.batch().from(at.producer, epoch, max(next+w.Int32N(9)-6, 0)), w.batch().from(at.producer, epoch+pick(w.dice, int16(-1), 1), w.Int32N(2)),
	)
	if known && w.IntN(6) == 0 {
		b = last
	}
	if w.write(at.partition, b) && b.ProducerEpoch >= epoch && (b.ProducerEpoch > epoch || b.FirstSequence >= next) {
		w.last[at] = b
	}
}

func (w *logWalk) read() {
	first := w.partition()
	req := fetch(w.topic, w.offset(first), first, (first+1)%3)
	req.IsolationLevel, req.MaxBytes = int8(w.IntN(2)), pick(w.dice, w.Int32N(600), 1<<20)
	req.Topics[0].Partitions[0].PartitionMaxBytes = pick(w.dice, w.Int32N(400), 1<<20)
	req.Topics[0].Partitions[1].FetchOffset = w.offset((first + 1) % 3)
	w.sendAtAny(0, req)
}

func (w *logWalk) search() {
	timestamp := pick(w.dice, -1, -2, -3, anHourAgo+w.Int64N(1100), anHourAgo+w.Int64N(1100))
	if timestamp == -3 && w.trimmed { // see deleted-records-are-not-found
		timestamp = -4
	}
	w.sendAtAny(0, listOffsets(w.topic, timestamp, w.partition()))
}

func (w *logWalk) trim() {
	partition := w.partition()
	w.sendAtAny(0, deleteRecords(w.topic, w.offset(partition), partition))
	w.trimmed = true
}

func (w *logWalk) reconfigure() {
	w.sendAtAny(0, alter(w.topic.resource(), pick(w.dice,
		"cleanup.policy+=compact", "cleanup.policy", "max.message.bytes", fmt.Sprint("max.message.bytes=", 150+w.IntN(100)),
		"index.interval.bytes=100", "min.insync.replicas=2", "segment.bytes=1",
	)))
	w.sendAtAny(0, describeConfigs(w.topic.resource()))
}
