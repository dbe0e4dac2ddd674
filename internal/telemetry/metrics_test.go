package telemetry

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/doctest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/promise"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
)

func TestReferencePageListsEveryMetric(t *testing.T) {
	var table strings.Builder
	table.WriteString("| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n")
	for _, m := range append([]metric{requestDuration}, metrics...) {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", m.name, m.kind, strings.Join(m.labels, ", "), m.help)
	}
	doctest.Section(t, "../../docs/metrics.md", "metrics", table.String())
}

func TestPromisedMetrics(t *testing.T) {
	var lines []string
	for _, m := range append([]metric{requestDuration}, metrics...) {
		lines = append(lines, fmt.Sprintf("%s{%s} %s", m.name, strings.Join(m.labels, ","), m.kind))
	}
	promise.Keep(t, "../promise/metrics.txt", lines)
}

func blank[T any](count int) func() iter.Seq[T] {
	return func() iter.Seq[T] { return slices.Values(make([]T, count)) }
}

func TestOffsetsBeyondTheLimitAreCountedAsOmitted(t *testing.T) {
	bs := brokers{list: []*registered{{Broker: Broker{
		Positions: blank[group.Position](maxPositions + 3), Partitions: blank[replica.Stats](0), Topics: blank[replica.Traffic](0),
		Image: metadata.Empty, Events: func() replica.Events { return replica.Events{} },
		Cleaner: func() log.CleanerStats { return log.CleanerStats{} }, Transactions: func() txn.Stats { return txn.Stats{} },
	}}}}
	if s := bs.snapshots()[0]; len(s.positions) != maxPositions || s.omittedPositions != 3 {
		t.Errorf("%d are shown, and %d omitted", len(s.positions), s.omittedPositions)
	}
}
