package handlers_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
)

// storedGroupRecords counts what the first partition of __consumer_offsets holds.
func storedGroupRecords(t *testing.T, c *brokertest.Conn) (values, tombstones int) {
	t.Helper()
	for offset := int64(0); ; {
		p := fetched(c, fetchRequest(metadata.OffsetsTopic, offset))[0]
		expectCode(t, p.ErrorCode, nil)
		for b := range batch.All(p.RecordBatches) {
			offset = b.LastOffset() + 1
			if err := b.Walk(func(r batch.Record) bool {
				if r.Value == nil {
					tombstones++
				} else {
					values++
				}
				return true
			}); err != nil {
				t.Fatal(err)
			}
		}
		if offset >= p.HighWatermark {
			return values, tombstones
		}
	}
}

func TestGroupsAndOffsetsReloadFromACompactedPartition(t *testing.T) {
	// Three offsets and the members of "busy", and one offset each of "trimmed" and "reborn".
	const live = 6
	for name, c := range map[string]struct {
		deleteRetentionMs string
		tombstones        int
	}{
		// One of "trimmed", the offsets and the members of "deleted", and two offsets and the members of "reborn".
		"with tombstones":    {"86400000", 1 + 4 + 3},
		"without tombstones": {"0", 0},
	} {
		t.Run(name, func(t *testing.T) {
			b, conn, id := groupBroker(t, map[string]string{
				"offsets.topic.num.partitions": "1", "log.cleaner.backoff.ms": "5", "log.cleaner.max.compaction.lag.ms": "1",
				"log.cleaner.delete.retention.ms": c.deleteRetentionMs,
			})
			commitCodes(conn, offsetCommitRequest(9, "busy", id, 0, 1, 2))
			member := stableMember(t, conn, "busy", nil)
			for offset := range int64(5) { // these leave one record of the first batch
				req := offsetCommitRequest(9, "busy", id, 0, 2)
				req.MemberID, req.Generation, req.Topics[0].Partitions[0].Offset = member.id, member.generation, offset
				commitCodes(conn, req)
			}
			commitCodes(conn, offsetCommitRequest(9, "trimmed", id, 0, 1))
			offsetsDeleted(conn, "trimmed", offsetDeleteTopic("t", 0))
			commitCodes(conn, offsetCommitRequest(9, "deleted", id, 0, 1, 2))
			commitCodes(conn, offsetCommitRequest(9, "reborn", id, 0, 1, 2))
			expectGroupsDeleted(t, conn, 3, []string{"deleted", "reborn"}, "deleted 0", "reborn 0")
			commitCodes(conn, offsetCommitRequest(9, "reborn", id, 2))

			want, deadline := fmt.Sprint(live, c.tombstones), time.Now().Add(30*time.Second)
			for got := ""; got != want; got = fmt.Sprint(storedGroupRecords(t, conn)) {
				if time.Now().After(deadline) {
					t.Fatalf("the partition holds %s values and tombstones, want %s", got, want)
				}
			}

			b.Restart()
			conn = b.Dial()
			if got, want := groupStates(t, conn), []string{"busy Stable", "reborn Empty", "trimmed Empty"}; !slices.Equal(got, want) {
				t.Errorf("the groups are %q, want %q", got, want)
			}
			expectOffsets(t, conn, offsetFetchRequest(9, "busy", id), `0 4/7 "méta" 0`, `1 42/7 "méta" 0`, `2 42/7 "méta" 0`)
			expectOffsets(t, conn, offsetFetchRequest(9, "trimmed", id), `1 42/7 "méta" 0`)
			expectOffsets(t, conn, offsetFetchRequest(9, "reborn", id), `2 42/7 "méta" 0`)
			member.conn = conn
			if synced := brokertest.Call[*kmsg.SyncGroupResponse](conn, member.syncRequest(5)); string(synced.MemberAssignment) != member.id {
				t.Errorf("the member lost its assignment: %+v", synced)
			}
		})
	}
}
