package soak

import (
	"fmt"
	"slices"
)

// minSamples gives each third of a run enough for a median.
const minSamples = 15

// A gauge is something that a leak would use up.
type gauge struct {
	name   string
	metric string
	unit   float64 // of the metric
	// It may grow by this much, and by this part of itself.
	slack, part float64
}

// The heap's goal is twice what the last collection found alive, so garbage does not move it.
var gauges = []gauge{
	{name: "live heap, MiB", metric: "go_memstats_next_gc_bytes", unit: 2 << 20, slack: 0.25, part: 0.05},
	{name: "resident memory, MiB", metric: "process_resident_memory_bytes", unit: 1 << 20, slack: 2, part: 0.05},
	{name: "descriptors", metric: "process_open_fds", unit: 1, slack: 10, part: 0.05},
	{name: "goroutines", metric: "go_goroutines", unit: 1, slack: 10, part: 0.05},
}

// judge takes samples at even intervals. Their first third is the warm-up; it compares the medians of the other two.
func (g gauge) judge(samples []float64) (middle, last float64, err error) {
	if len(samples) < minSamples {
		return 0, 0, fmt.Errorf("%s: %d samples are too few to judge", g.name, len(samples))
	}
	third := len(samples) / 3
	middle, last = median(samples[third:2*third])/g.unit, median(samples[2*third:])/g.unit
	switch allowed := g.slack + g.part*middle; {
	case middle <= 0 || last <= 0:
		err = fmt.Errorf("%s: nothing was measured", g.name)
	case last-middle > allowed:
		err = fmt.Errorf("%s: grew from %.1f to %.1f, and may grow by %.1f", g.name, middle, last, allowed)
	}
	return middle, last, err
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
