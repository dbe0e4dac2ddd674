package soak

import "testing"

func TestOnlyLastingGrowthAfterTheWarmUpFails(t *testing.T) {
	const samples = 360
	for _, c := range []struct {
		name  string
		level func(i int) int // in the gauge's unit
		flat  bool
	}{
		{"steady", func(int) int { return 100 }, true},
		{"a sawtooth", func(i int) int { return 100 + i%7*20 }, true},
		{"growth in the warm-up", func(i int) int { return 1 + min(i, samples/3) }, true},
		{"rare spikes at the end", func(i int) int { return 100 + i/350*1000 }, true},
		{"shrinking", func(i int) int { return 1000 - i }, true},
		{"a slow leak", func(i int) int { return 100 + i/5 }, false},
		{"a leak under a sawtooth", func(i int) int { return 100 + i/3 + i%7*20 }, false},
		{"a late step", func(i int) int { return 100 + i/270*50 }, false},
		{"a metric that is missing", func(int) int { return 0 }, false},
	} {
		for _, g := range gauges {
			var series []float64
			for i := range samples {
				series = append(series, float64(c.level(i))*g.unit)
			}
			if _, _, err := g.judge(series); (err == nil) != c.flat {
				t.Errorf("%s in %s: the verdict is %v", c.name, g.name, err)
			}
		}
	}
}

func TestTooShortARunFails(t *testing.T) {
	if _, _, err := gauges[0].judge([]float64{1, 1, 1}); err == nil {
		t.Error("three samples passed for flat")
	}
}
