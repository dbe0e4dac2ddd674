package controller

import (
	"fmt"
	"testing"
)

// BenchmarkChange computes and applies the commits of a change, without any store.
func BenchmarkChange(b *testing.B) {
	shrinkISR := func(w *world) { w.changeISR(w.partition().ISR[:2]...) }
	loseBroker := func(w *world) { w.fence(1) }
	for _, c := range []struct {
		name                        string
		change                      func(*world)
		brokers, topics, partitions int32
	}{
		{"isr", shrinkISR, 3, 1, 6},
		{"isr", shrinkISR, 3, 1, 256},
		{"failover", loseBroker, 3, 1, 10_000},
		{"failover", loseBroker, 3, 10_000, 1},
		{"failover", loseBroker, 30, 20, 10_000},
	} {
		b.Run(fmt.Sprintf("%s/brokers=%d/topics=%d/partitions=%d", c.name, c.brokers, c.topics, c.partitions), func(b *testing.B) {
			before := newWorld(b)
			for id := range c.brokers {
				before.restart(id + 1)
			}
			before.must(before.creating("t", c.partitions, 3))
			for i := range c.topics - 1 {
				before.must(before.creating(fmt.Sprint("t", i), c.partitions, 3))
			}
			var w *world
			for b.Loop() {
				w = &world{t: b, Image: before.Image}
				c.change(w)
			}
			b.ReportMetric(float64(w.commits), "commits")
			b.ReportMetric(float64(w.bytes), "bytes")
		})
	}
}
