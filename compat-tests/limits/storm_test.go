//go:build compat && slow

package limits

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	wideTopic, widePartitions = "wide", 5000
	producersTopic            = "producers"
	stuckGroup                = "stuck" // its first member never joins again

	connections, largestFrames = 10_000, 100
	enoughDescriptors          = 20_000 // so that no connection waits for another to close
)

// The floods run until each has been refused, and go on. Only then come the hogs and the largest frames, so that the
// broker holds the most of everything at the same time.
func TestEverythingAtOnceStaysWithinMemoryAndOthersAreServed(t *testing.T) {
	newTarget(t, enoughDescriptors).withinMemory(func(b target) {
		by := b.newBystander()
		b.prepareStorm()
		storm, calm := context.WithCancel(b.ctx)
		defer calm()
		all, storm := errgroup.WithContext(storm)
		done := make(chan struct{})
		all.Go(func() error {
			defer calm()
			return by.serve(b, done)
		})
		all.Go(func() error {
			defer close(done)
			return b.storm(storm, all)
		})
		b.must(all.Wait())
		b.must(by.round(b.ctx))
		if !strings.Contains(b.Log(), "too many producers") {
			t.Error("the flood of producers reached no limit")
		}
	})
}

func (b target) prepareStorm() {
	b.createTopic(wideTopic, widePartitions)
	b.createTopic(producersTopic, producerPartitions)
	var records []*kgo.Record
	for p := range int32(1000) {
		records = append(records, &kgo.Record{Topic: wideTopic, Partition: p, Value: make([]byte, 8000)})
	}
	writer := b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	b.must(writer.ProduceSync(b.ctx, records...).FirstErr())
	writer.Close()

	c, err := dial(b.ctx, b.Addr)
	b.must(err)
	_, err = ask[*kmsg.JoinGroupResponse](c, joinRequest(3, stuckGroup, 0))
	b.must(err)
}

// storm returns once all has been tried. What it has started goes on until ctx ends.
func (b target) storm(ctx context.Context, all *errgroup.Group) error {
	began := time.Now()
	var refused sync.WaitGroup
	for _, f := range floods {
		b.startFlood(ctx, all, f, &refused)
	}
	crowd := make([]conn, connections)
	if err := b.callEach(ctx, crowd); err != nil {
		return err
	}
	refused.Wait()
	b.report("all floods are refused", began)

	var holding sync.WaitGroup
	for _, h := range hogs() {
		for range h.connections {
			c, err := dial(ctx, b.Addr)
			if err != nil {
				return fmt.Errorf("a client that %s: %w", h.name, err)
			}
			holding.Go(func() { _ = h.hold(ctx, c) })
		}
	}
	var largest errgroup.Group
	req, encoded := largestProduce()
	for range largestFrames {
		largest.Go(func() error { return sendLargest(ctx, b.Addr, req, encoded) })
	}
	err := largest.Wait()
	if holding.Wait(); err != nil {
		return err
	}
	b.report("the largest frames are answered", began)
	return b.callEach(ctx, crowd) // none of them has been closed
}

func (b target) report(stage string, began time.Time) {
	if usage, err := b.Usage(); err == nil {
		b.t.Logf("after %v %s: RSS %d MiB, at most %d", time.Since(began).Round(time.Second), stage, usage.RSS/mib, usage.PeakRSS/mib)
	}
}

// callEach has a request answered on each connection, which it opens if need be.
func (b target) callEach(ctx context.Context, crowd []conn) error {
	var calls errgroup.Group
	calls.SetLimit(64)
	for i := range crowd {
		calls.Go(func() (err error) {
			if crowd[i].TCPConn == nil {
				crowd[i], err = dial(ctx, b.Addr)
			}
			if err == nil {
				_, err = ask[*kmsg.MetadataResponse](crowd[i], &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{{Topic: new(bystanderTopic)}}})
			}
			if err != nil {
				return fmt.Errorf("connection %d of the crowd: %w", i, err)
			}
			return nil
		})
	}
	return calls.Wait()
}

// startFlood counts in refused until the flood's first refusal, or its end. After a refusal it only keeps the broker full.
func (b target) startFlood(ctx context.Context, all *errgroup.Group, f flood, refused *sync.WaitGroup) {
	var steps atomic.Int64
	refused.Add(1)
	reached := sync.OnceFunc(func() {
		b.t.Logf("%s: %d steps", f.name, steps.Load())
		refused.Done()
	})
	for range f.connections {
		all.Go(func() error {
			defer reached()
			c, err := dial(ctx, b.Addr)
			for full := false; err == nil; {
				if full, err = f.step(c, int(steps.Add(1))); full {
					reached()
					harness.Pause(ctx, 100*time.Millisecond)
				} else if isClosed(err) { // as a holder of memory that others want
					c.close()
					c, err = dial(ctx, b.Addr)
				}
			}
			if ctx.Err() != nil {
				return nil
			}
			return fmt.Errorf("the flood of %s: %w", f.name, err)
		})
	}
}
