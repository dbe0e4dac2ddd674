package telemetry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	otel "go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"

	"github.com/klamm/klamm/internal/spans"
)

const (
	scope = spans.Scope

	// maxLabelBytes is above the longest name of a topic. A group's id may have 32 KiB, and is in many series.
	maxLabelBytes = 255
)

// newProvider makes an observable instrument of each row of the table.
func newProvider(bs *brokers, options []sdk.Option) (*sdk.MeterProvider, error) {
	// By default the SDK folds all but 2,000 series of a metric into one.
	provider := sdk.NewMeterProvider(append(options, sdk.WithCardinalityLimit(0), sdk.WithExemplarFilter(exemplar.AlwaysOffFilter))...)
	meter := provider.Meter(scope)
	instruments := make([]otel.Observable, len(metrics))
	for i, m := range metrics {
		var err error
		if m.kind == counter {
			instruments[i], err = meter.Int64ObservableCounter(m.name, otel.WithDescription(m.help))
		} else {
			instruments[i], err = meter.Int64ObservableGauge(m.name, otel.WithDescription(m.help))
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o otel.Observer) error {
		for _, s := range bs.snapshots() {
			for i, m := range metrics {
				m.observe(s, o, instruments[i].(otel.Int64Observable))
			}
		}
		return nil
	}, instruments...)
	return provider, err
}

func (m metric) observe(s *snapshot, o otel.Observer, instrument otel.Int64Observable) {
	var labels []attribute.KeyValue
	m.read(s, func(value int64, texts ...string) {
		labels = append(labels[:0], s.broker)
		for i, name := range m.labels {
			labels = append(labels, attribute.String(name, labelValue(texts[i])))
		}
		o.ObserveInt64(instrument, value, otel.WithAttributeSet(attribute.NewSet(labels...)))
	})
}

// labelValue keeps a user's text if it can: one label that is not UTF-8 would fail the whole scrape. Text that is
// changed starts with a quote, and text that starts with a quote is changed, so that no two share a series.
func labelValue(text string) string {
	switch {
	case len(text) > maxLabelBytes:
		digest := sha256.Sum256([]byte(text))
		return fmt.Sprintf("%.64q...%x", text, digest[:16])
	case !utf8.ValidString(text) || strings.HasPrefix(text, `"`):
		return strconv.Quote(text)
	}
	return text
}
