//go:build compat

package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func reportOf(m *metric, values map[harness.Kind][]float64) *report {
	samples := map[harness.Kind][]sample{}
	for kind, runs := range values {
		for _, v := range runs {
			samples[kind] = append(samples[kind], sample{m: v})
		}
	}
	r := newReport()
	r.add(workload{name: "w", metrics: []*metric{m}}, samples)
	return r
}

func TestATargetIsJudgedByKlammsMedian(t *testing.T) {
	m := &metric{name: "time", unit: "ms", atMost: 50}
	for want, runs := range map[string][]float64{
		"| time, ms | 50 (10 to 90) | 1,000 | 1/20 Kafka | at most 50 ✓ |\n":            {90, 10, 50},
		"| time, ms | 1,000 (1.5 to 51,200) | 1,000 | 1× Kafka | at most 50 MISSED |\n": {1.5, 900, 1100, 51_234},
	} {
		r := reportOf(m, map[harness.Kind][]float64{klamm: runs, kafka: {1000}})
		if got := markdown(r.Rows); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
		if err := r.missedTargets(); (err != nil) != strings.Contains(want, "MISSED") {
			t.Errorf("%v: missed targets: %v", runs, err)
		}
	}
}

func TestARelativeTargetFollowsEachPeersMedian(t *testing.T) {
	less, more := &metric{ratios: ratios{kafka: 0.25}}, &metric{more: true, ratios: ratios{kafka: 5, floor: 0.5}}
	for _, c := range []struct {
		metric       *metric
		kafka, floor float64
		missed       bool
	}{{less, 400, 1, false}, {less, 399, 1, true}, {more, 20, 200, false}, {more, 21, 200, true}, {more, 20, 201, true}} {
		r := reportOf(c.metric, map[harness.Kind][]float64{klamm: {100}, kafka: {c.kafka}, floor: {c.floor}})
		if err := r.missedTargets(); (err != nil) != c.missed {
			t.Errorf("100 against %v and %v: missed targets: %v", c.kafka, c.floor, err)
		}
	}
}

func TestTheChartsBarsAreToScale(t *testing.T) {
	r := reportOf(&metric{chart: "In & out"}, map[harness.Kind][]float64{klamm: {300}, kafka: {100}})
	var svg struct {
		Bars []struct {
			Width int `xml:"width,attr"`
		} `xml:"g>rect"`
	}
	if err := xml.Unmarshal(r.chart(), &svg); err != nil || len(svg.Bars) != 2 || svg.Bars[0].Width != 3*svg.Bars[1].Width {
		t.Errorf("bars %v, error %v", svg.Bars, err)
	}
}
