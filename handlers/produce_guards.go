package handlers

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/wire"
)

// maxProduceEntries bounds the topics, partitions and tags of one Produce.
const maxProduceEntries = 50_000

// inspectProduce walks a body without allocating. A Produce may be too large to be decoded on trust.
func inspectProduce(req kmsg.Request, body []byte) error {
	w := produceWalk{Reader: kbin.Reader{Src: body}, flexible: req.IsFlexible()}
	if req.GetVersion() >= 3 {
		w.skipString() // transactional id
	}
	w.Span(2 + 4) // acks, timeout
	for range w.count() {
		if req.GetVersion() >= 13 {
			w.Uuid()
		} else {
			w.skipString()
		}
		for range w.count() {
			if w.Int32(); w.flexible {
				w.CompactNullableBytes()
			} else {
				w.NullableBytes()
			}
			w.skipTags()
		}
		w.skipTags()
	}
	w.skipTags()
	if w.entries > maxProduceEntries {
		return fmt.Errorf("it lists more than %d topics, partitions and tags", maxProduceEntries)
	}
	return w.Complete()
}

type produceWalk struct {
	kbin.Reader
	flexible bool
	entries  int64
}

// count reads an array's length. Past the limit every array counts as empty, which ends the walk.
func (w *produceWalk) count() int64 {
	if w.flexible {
		return w.add(int64(w.CompactArrayLen()))
	}
	return w.add(int64(w.ArrayLen()))
}

func (w *produceWalk) add(entries int64) int64 {
	if w.entries += max(entries, 0); w.entries > maxProduceEntries {
		return 0
	}
	return entries
}

func (w *produceWalk) skipString() {
	if w.flexible {
		w.Span(max(int(w.Uvarint())-1, 0))
	} else {
		w.Span(max(int(w.Int16()), 0))
	}
}

func (w *produceWalk) skipTags() {
	if w.flexible {
		for range w.add(int64(w.Uvarint())) {
			w.Uvarint()
			w.Span(int(w.Uvarint()))
		}
	}
}

// A partition accepts any sequence from a producer that it does not know, since it may have forgotten that
// producer. So if a producer's first batch is refused, the one pipelined behind it would be stored, and the first
// could never be. Both travel on one connection, which therefore remembers the refusal for a while.
type refusedFirstBatch struct {
	producerID int64
	until      time.Time
}

// rememberRefusal is clients' default delivery timeout.
const rememberRefusal = 2 * time.Minute

func noteRefusal(call *wire.Call, records []byte) {
	if b := batch.Batch(records); isBatch(b) && b.ProducerID() >= 0 && b.BaseSequence() == 0 {
		stateOf(call).refused = refusedFirstBatch{b.ProducerID(), time.Now().Add(rememberRefusal)}
	}
}

// NoteRefused tells of a Produce that was refused before it got here, so that no later batch overtakes its first.
func NoteRefused(call *wire.Call, req *kmsg.ProduceRequest) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			noteRefusal(call, p.Records)
		}
	}
}

func firstBatchFailed(call *wire.Call, records []byte) bool {
	c, ok := call.State.(*connection)
	return ok && isBatch(records) && batch.Batch(records).ProducerID() == c.refused.producerID && time.Now().Before(c.refused.until)
}
