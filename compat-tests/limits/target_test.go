//go:build compat && slow

package limits

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	mib        = 1 << 20
	maxPeakRSS = 600 * mib
	maxTime    = 15 * time.Minute
)

// target is a broker on its default settings.
type target struct {
	*harness.Broker
	t *testing.T
	// ctx ends after maxTime, or when the broker has passed maxPeakRSS.
	ctx context.Context
}

func newTarget(t *testing.T, descriptors int) target {
	b := harness.ServeKind(t, harness.Klamm, nil)
	b.LimitDescriptors(descriptors)
	if err := b.Restart(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeoutCause(t.Context(), maxTime, fmt.Errorf("the test has taken %v", maxTime))
	t.Cleanup(cancel)
	return target{b, t, ctx}
}

// withinMemory runs do, and ends its context as soon as the broker has taken too much.
func (b target) withinMemory(do func(target)) {
	var stop context.CancelCauseFunc
	b.ctx, stop = context.WithCancelCause(b.ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for last := false; ; {
			usage, err := b.Usage()
			if err == nil && usage.PeakRSS > maxPeakRSS {
				err = fmt.Errorf("the broker took %d MiB, and may take %d", usage.PeakRSS/mib, maxPeakRSS/mib)
			}
			if err != nil {
				b.t.Error(err)
				stop(err)
				return
			} else if last {
				b.t.Logf("peak RSS: %d MiB", usage.PeakRSS/mib)
				return
			}
			select {
			case <-time.After(100 * time.Millisecond):
			case <-b.ctx.Done():
				last = true
			}
		}
	}()
	defer func() { stop(nil); <-watched }()
	do(b)
}

func (b target) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(errors.Join(err, context.Cause(b.ctx)))
	}
}

func (b target) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr))...)
	b.must(err)
	b.t.Cleanup(client.Close)
	return client
}

func (b target) createTopic(name string, partitions int32) {
	admin := kadm.NewClient(b.client())
	defer admin.Close()
	admin.SetTimeoutMillis(int32(harness.Patience.Milliseconds()))
	_, err := admin.CreateTopic(b.ctx, partitions, 1, nil, name)
	b.must(err)
}

// bystander is a well-behaved application: a transactional producer, and a group of each protocol.
type bystander struct {
	writer  *kgo.Client
	readers []*kgo.Client
}

const bystanderTopic = "honest"

// newBystander has been served once, so its groups and its transactional id exist.
func (b target) newBystander() bystander {
	b.createTopic(bystanderTopic, 1)
	reader := func(group string, options ...kgo.Opt) *kgo.Client {
		return b.client(append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(bystanderTopic), kgo.DisableAutoCommit(),
			kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	}
	by := bystander{
		writer:  b.client(kgo.TransactionalID("honest"), kgo.DefaultProduceTopic(bystanderTopic), kgo.ProducerLinger(0)),
		readers: []*kgo.Client{reader("honest-classic"), reader("honest-consumer", kgo.ServerSideBalancer())},
	}
	b.must(by.round(b.ctx))
	return by
}

// round writes a record in a transaction, which each group reads and commits.
func (by bystander) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	var value strings.Builder // large enough to compete for the memory of frames
	for range 1000 {
		value.WriteString(rand.Text())
	}
	if err := by.writer.BeginTransaction(); err != nil {
		return err
	}
	if err := by.writer.ProduceSync(ctx, kgo.StringRecord(value.String())).FirstErr(); err != nil {
		return fmt.Errorf("writing: %w", err)
	}
	if err := by.writer.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("ending a transaction: %w", err)
	}
	for _, reader := range by.readers {
		fetches := reader.PollFetches(ctx)
		if got := fetches.Records(); len(got) != 1 || string(got[0].Value) != value.String() {
			return errors.Join(fmt.Errorf("read %d records, not just the one written", len(got)), fetches.Err())
		}
		if err := reader.CommitUncommittedOffsets(ctx); err != nil {
			return fmt.Errorf("committing: %w", err)
		}
	}
	return nil
}

// serve repeats rounds until done is closed, and then runs one more.
func (by bystander) serve(b target, done <-chan struct{}) error {
	var slowest time.Duration
	for rounds, last := 1, false; ; rounds++ {
		began := time.Now()
		if err := by.round(b.ctx); err != nil {
			return fmt.Errorf("the well-behaved client, in round %d: %w", rounds, err)
		}
		if slowest = max(slowest, time.Since(began)); last {
			b.t.Logf("the well-behaved client had %d rounds, the slowest in %v", rounds, slowest.Round(time.Millisecond))
			return nil
		}
		select {
		case <-done:
			last = true
		case <-time.After(100 * time.Millisecond):
		}
	}
}
