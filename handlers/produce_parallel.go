package handlers

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/replica"
)

// Each partition costs a write of its own, so a request for many is shared among processors. Waking one costs about
// as much as two writes.
const partitionsPerWorker, maxProduceWorkers = 16, 4

type outcome struct {
	receipt replica.Receipt
	err     error
}

// produceInParallel returns the outcome for each of a topic's partitions, or nil if they are too few for it.
func (h *Handlers) produceInParallel(w writing, t *kmsg.ProduceRequestTopic, topic *kmsg.ProduceResponseTopic) []outcome {
	workers := len(t.Partitions) / partitionsPerWorker
	if workers < 2 {
		return nil
	}
	workers = min(workers, maxProduceWorkers, runtime.GOMAXPROCS(0))
	outcomes := make([]outcome, len(t.Partitions))
	inParallel(workers, func(worker int) {
		badRecords := 0
		for j := range t.Partitions {
			// A partition that is listed twice stays with one worker, and so in order.
			if sent := &t.Partitions[j]; uint32(sent.Partition)%uint32(workers) == uint32(worker) {
				outcomes[j].receipt, outcomes[j].err = h.produceTo(w, t, sent, &topic.Partitions[j])
				badRecords += forgetUnlisted(outcomes[j].err, badRecords)
			}
		}
	})
	return outcomes
}

// forgetUnlisted keeps a request of many bad batches from holding all their errors, since a response names only the
// first. It returns how many records the error still names.
func forgetUnlisted(err error, earlier int) int {
	bad, ok := errors.AsType[*batch.RecordErrors](err)
	if !ok {
		return 0
	} else if earlier >= maxErrorRecords {
		bad.Records = slices.Clone(bad.Records[:1])
	}
	return len(bad.Records)
}

// inParallel passes a panic on to the caller, where it ends a connection and not the broker.
func inParallel(workers int, work func(worker int)) {
	var others sync.WaitGroup
	panics := make(chan string, workers)
	defer func() {
		if others.Wait(); len(panics) > 0 {
			panic(<-panics)
		}
	}()
	for worker := 1; worker < workers; worker++ {
		others.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panics <- fmt.Sprintf("%v\n%s", cause, debug.Stack())
				}
			}()
			work(worker)
		})
	}
	runtime.Gosched() // another processor would pause before it took the newest goroutine from this one
	work(0)
}
