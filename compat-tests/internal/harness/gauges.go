//go:build compat

package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

var httpLine = regexp.MustCompile(`/readyz" .*http=(\S+)`)

// OpenHTTP has a Klamm serve its metrics on a free port, from its next start.
func (b *Broker) OpenHTTP() {
	l := b.launcher.(*klammLauncher)
	l.args = append(l.args, "--http", "127.0.0.1:0")
}

// Metrics scrapes a broker that was started after OpenHTTP, and adds up the series of each counter and gauge.
func (b *Broker) Metrics(ctx context.Context) (map[string]float64, error) {
	logged := httpLine.FindStringSubmatch(b.process().Output().Stderr)
	if logged == nil {
		return nil, errors.New("the log names no HTTP port")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+logged[1]+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("/metrics answered %s", response.Status), err)
	}
	sums := map[string]float64{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			sums[name] += series.GetCounter().GetValue() + series.GetGauge().GetValue()
		}
	}
	return sums, nil
}
