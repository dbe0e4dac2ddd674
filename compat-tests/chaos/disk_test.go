//go:build compat

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/compat-tests/internal/history"
	"github.com/klamm/klamm/internal/logfiles"
)

// cutPower kills a broker, and takes from each log some of what it had not recorded as synced: the newest segment is
// cut short, or ends in zeros.
func cutPower(c *cluster, b *harness.Broker, random *rand.Rand) (func() error, error) {
	b.Kill()
	checkpoint, err := os.ReadFile(filepath.Join(b.DataDir, "recovery-point-offset-checkpoint"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	recoveryPoints := map[string]int64{}
	for line := range strings.Lines(string(checkpoint)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			recoveryPoints[fields[0]+"-"+fields[1]], _ = strconv.ParseInt(fields[2], 10, 64)
		}
	}
	var lost int64
	for _, topic := range allTopics {
		for partition := range partitions {
			name := fmt.Sprintf("%s-%d", topic, partition)
			bytes, err := loseTail(filepath.Join(b.DataDir, name), recoveryPoints[name], random)
			if err != nil {
				return nil, err
			}
			lost += bytes
		}
	}
	c.note(history.Fault, "  %d bytes lost", lost)
	return restarter(b), nil
}

func loseTail(folder string, synced int64, random *rand.Rand) (lost int64, err error) {
	segments := filesIn(folder, ".log")
	if len(segments) == 0 {
		return 0, nil
	}
	for _, snapshot := range filesIn(folder, ".snapshot") { // it may be newer than the checkpoint file
		offset, _ := strconv.ParseInt(strings.TrimSuffix(filepath.Base(snapshot), ".snapshot"), 10, 64)
		synced = max(synced, offset)
	}
	newest := segments[len(segments)-1]
	var safe, size int64
	for b, err := range logfiles.Batches(newest) {
		if err != nil { // the kill tore it
			break
		}
		if size = b.Position + int64(b.Size()); b.BaseOffset() < synced {
			safe = size
		}
	}
	keep := safe + random.Int64N(size-safe+1)
	if err = os.Truncate(newest, keep); err == nil && random.IntN(2) == 0 {
		err = os.Truncate(newest, size)
	}
	return size - keep, err
}

// flipBit spoils a record in the first batch of some log, which readers have long passed, while its broker is down.
func flipBit(c *cluster, b *harness.Broker, random *rand.Rand) (func() error, error) {
	const firstRecord, shortest = 61, 7
	if err := b.Stop(); err != nil {
		return nil, err
	}
	for _, i := range random.Perm(2 * partitions) {
		topic, partition := []string{plain, transactions}[i%2], int32(i/2)
		segment := filepath.Join(b.DataDir, fmt.Sprintf("%s-%d", topic, partition), "00000000000000000000.log")
		content, err := os.ReadFile(segment)
		if err != nil || len(content) < firstRecord+shortest { // it is no replica of this one
			continue
		}
		content[firstRecord+random.IntN(shortest)] ^= 1 << random.IntN(8)
		c.note(history.Fault, "  in %s-%d", topic, partition)
		return func() error {
			if err := restarter(b)(); err != nil {
				return err
			}
			return c.readUntilRepaired(b.ID, topic, partition, segment)
		}, os.WriteFile(segment, content, 0o644)
	}
	c.note(history.Fault, "  it has no such log")
	return restarter(b), nil
}

// readUntilRepaired steers leadership to a damaged replica, and sends a consumer through the damage.
func (c *cluster) readUntilRepaired(broker int32, topic string, partition int32, segment string) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	return harness.Poll(ctx, func() error {
		if !damaged(segment) {
			return nil
		}
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		client := c.client(kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		defer client.Close()
		prefer(attempt, kadm.NewClient(client), broker, topic, partition)
		client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(0)}})
		for attempt.Err() == nil {
			if records := client.PollRecords(attempt, 1).Records(); len(records) > 0 {
				c.history.Add(seen(history.Poll, fmt.Sprint("rereader at ", c.history.Now()), records[0]))
				break
			}
		}
		return fmt.Errorf("%s is still damaged", segment)
	})
}

// prefer tries once to make a broker a partition's leader.
func prefer(ctx context.Context, admin *kadm.Client, broker int32, topic string, partition int32) {
	metadata, _ := admin.Metadata(ctx, topic)
	order := metadata.Topics[topic].Partitions[partition].Replicas
	if at := slices.Index(order, broker); at >= 0 && len(order) == replicas {
		var move kadm.AlterPartitionAssignmentsReq
		move.Assign(topic, partition, slices.Concat(order[at:], order[:at]))
		_, _ = admin.AlterPartitionAssignments(ctx, move)
		_, _ = admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {partition: {}}})
	}
}

func damaged(segment string) bool {
	for first, err := range logfiles.Batches(segment) {
		return err == nil && !first.ValidCRC()
	}
	return false
}

func filesIn(folder, suffix string) []string {
	files, _ := filepath.Glob(filepath.Join(folder, "*"+suffix)) // fails only for a bad pattern
	return files
}
