package telemetry

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// latencyBounds reach from a write to the page cache to a slow rebalance. Each is its bucket's longest time.
var latencyBounds = [...]time.Duration{
	25 * time.Microsecond, 50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
}

// durations is a histogram that costs two or three atomic adds, where the SDK's costs half a microsecond.
type durations struct {
	buckets [len(latencyBounds) + 1]atomic.Uint64
	// The sum is in two parts: in nanoseconds alone, 10,000 consumers' waiting would overflow it in days.
	nanoseconds, milliseconds atomic.Int64
}

func (d *durations) add(took time.Duration) {
	bucket, _ := slices.BinarySearch(latencyBounds[:], took)
	d.buckets[bucket].Add(1)
	d.nanoseconds.Add(int64(took % time.Millisecond))
	if took >= time.Millisecond {
		d.milliseconds.Add(took.Milliseconds())
	}
}

func (d *durations) point() metricdata.HistogramDataPoint[float64] {
	p := metricdata.HistogramDataPoint[float64]{Sum: float64(d.milliseconds.Load())/1e3 + float64(d.nanoseconds.Load())/1e9}
	for _, bound := range latencyBounds {
		p.Bounds = append(p.Bounds, bound.Seconds())
	}
	for i := range d.buckets {
		count := d.buckets[i].Load()
		p.BucketCounts, p.Count = append(p.BucketCounts, count), p.Count+count
	}
	return p
}

// latencies hands the histograms to a reader, since OpenTelemetry has no observable histogram.
type latencies struct{ brokers *brokers }

func (l latencies) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	l.brokers.mu.RLock()
	defer l.brokers.mu.RUnlock()
	data := metricdata.Histogram[float64]{Temporality: metricdata.CumulativeTemporality}
	for _, b := range l.brokers.list {
		for name, api := range b.Wire.eachAPI {
			if p := api.latency.point(); p.Count > 0 {
				p.StartTime, p.Time = b.since, time.Now()
				p.Attributes = attribute.NewSet(b.label(), attribute.String(requestDuration.labels[0], name))
				data.DataPoints = append(data.DataPoints, p)
			}
		}
	}
	return []metricdata.ScopeMetrics{{
		Scope:   instrumentation.Scope{Name: scope},
		Metrics: []metricdata.Metrics{{Name: requestDuration.name, Description: requestDuration.help, Data: data}},
	}}, nil
}
