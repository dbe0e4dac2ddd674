//go:build compat

package parity

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactionWalk has two producers, one for each protocol, write to one topic and commit for one group.
type transactionWalk struct {
	dice
	topic     topic
	group     member
	producers [2]transactor // the second has an epoch for each transaction
	sequences map[sequenceAt]int32
	ends      [2]int64
}

type sequenceAt struct {
	transactor
	partition int32
}

func TestRandomTransactionSequences(t *testing.T) {
	runSequencesFrom(t, beginAlone, func(d dice) []step {
		w := &transactionWalk{
			dice: d, topic: d.topic("orders", 2), group: member{group: d.name("group"), generation: -1},
			producers: [2]transactor{d.transactor("older"), d.transactor("newer")}, sequences: map[sequenceAt]int32{},
		}
		return []step{
			{12, func() { w.sendAt(w.between(0, 3), w.sender(0).add(w.topic, w.Int32N(2))) }},
			{5, func() { w.sendAtAny(0, w.sender(0).addOffsets(w.group.group)) }},
			{30, w.write},
			{10, w.commitOffset},
			{15, w.end},
			{3, w.restart},
			{15, func() { w.sendAtAny(0, committedOnly(fetch(w.topic, w.Int64N(min(w.ends[0], w.ends[1])+2), 0, 1))) }},
			{4, func() {
				w.sendAtAny(0, edited(listOffsets(w.topic, -1, 0, 1), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
			}},
			{8, func() { w.sendAtAny(0, stable(offsets(w.group.group, w.topic, 0, 1))) }},
			{4, func() { w.send(describeProducers(w.topic, 0, 1)) }},
			{4, func() { w.send(describeTransactions(w.producers[0].id, w.producers[1].id)) }},
		}
	})
}

func (w *transactionWalk) between(low, high int) int16 { return int16(low + w.IntN(high-low+1)) }

// sender is mostly the producer as it is, and sometimes as it was.
func (w *transactionWalk) sender(i int) transactor {
	return w.producers[i].plus(pick(w.dice, int16(0), 0, 0, 0, 0, 0, 0, -1, -2))
}

func (w *transactionWalk) write() {
	i := w.IntN(2)
	at := sequenceAt{w.sender(i), w.Int32N(2)}
	sequence := w.sequences[at]
	version := [2]int16{w.between(3, 11), w.between(12, 13)}[i]
	answer := w.sendAt(version, at.produce(w.topic, at.partition, sequence)).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	if answer.ErrorCode != 0 {
		w.hangUp() // see first-batch-is-not-overtaken
		return
	}
	if w.IntN(4) == 0 { // at once: see late-retries-leave-no-trace
		w.sendAt(version, at.produce(w.topic, at.partition, sequence))
	}
	w.sequences[at], w.ends[at.partition] = sequence+1, max(w.ends[at.partition], answer.BaseOffset)
}

// commitOffset gives each producer a partition of its own: see overruled-offsets-are-stable.
func (w *transactionWalk) commitOffset() {
	i := w.IntN(2)
	w.sendAt([2]int16{w.between(0, 4), w.between(5, 6)}[i], w.sender(i).commit(w.group, w.topic, w.Int64N(1000), int32(i)))
}

func (w *transactionWalk) end() {
	i := w.IntN(2)
	w.pinned[kmsg.EndTxn] = [2]int16{w.between(0, 4), 5}[i]
	if next := w.finish(w.sender(i), w.IntN(2) == 0); next.epoch > w.producers[i].epoch {
		w.producers[i] = next
	}
}

func (w *transactionWalk) restart() {
	p := &w.producers[w.IntN(2)]
	*p = w.initialise(pick(w.dice, *p, transactor{p.id, -1, -1}))
}
