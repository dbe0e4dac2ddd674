//go:build compat

package main

import (
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestATargetIsJudgedByKlammsMedian(t *testing.T) {
	m := &metric{name: "time", unit: "ms", atMost: 50}
	for _, c := range []struct {
		klamm  []float64
		want   string
		missed bool
	}{
		{[]float64{90, 10, 50}, "w time ms 50.0 (10.0 to 90.0) 1000 (1000 to 1000) 1/20.0 at most 50: holds", false},
		{[]float64{1, 900, 1100, 5000}, "w time ms 1000 (1.00 to 5000) 1000 (1000 to 1000) 1.00 at most 50: MISSED", true},
	} {
		samples := map[harness.Kind][]sample{harness.Kafka: {{m: 1000}}}
		for _, v := range c.klamm {
			samples[harness.Klamm] = append(samples[harness.Klamm], sample{m: v})
		}
		r := newReport(len(c.klamm))
		r.add(workload{name: "w", metrics: []*metric{m}}, samples)
		var table strings.Builder
		if err := r.writeTable(&table, brokers); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(strings.Fields(table.String()), " "); !strings.HasSuffix(got, c.want) {
			t.Errorf("got %q, want it to end in %q", got, c.want)
		}
		if err := r.missedTargets(); (err != nil) != c.missed {
			t.Errorf("%v: missed targets: %v", c.klamm, err)
		}
	}
}

func TestARelativeTargetFollowsKafkasMedian(t *testing.T) {
	m := &metric{name: "time", unit: "ms", timesLess: 6}
	for kafka, missed := range map[float64]bool{9000: false, 8900: true} {
		r := newReport(1)
		r.add(workload{name: "w", metrics: []*metric{m}}, map[harness.Kind][]sample{harness.Klamm: {{m: 1500}}, harness.Kafka: {{m: kafka}}})
		if err := r.missedTargets(); (err != nil) != missed {
			t.Errorf("1500 against %v: missed targets: %v", kafka, err)
		}
	}
}
