package telemetry_test

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func get(t testing.TB, addr, path string) (status int, body string) {
	t.Helper()
	resp, err := web.Get("http://" + addr + path)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(content)
}

// page is /metrics as Prometheus's parser reads it.
type page map[string]*dto.MetricFamily

func scrape(t testing.TB, addr string) page {
	t.Helper()
	status, body := get(t, addr, "/metrics")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(body))
	if status != http.StatusOK || err != nil {
		t.Fatalf("status %d, %v:\n%.1000s", status, err, body)
	}
	return families
}

// series returns those of a metric that have the labels, each given as name=value.
func (p page) series(name string, labels ...string) []*dto.Metric {
	return slices.DeleteFunc(slices.Clone(p[name].GetMetric()), func(m *dto.Metric) bool {
		matches := 0
		for _, l := range m.Label {
			if slices.Contains(labels, l.GetName()+"="+l.GetValue()) {
				matches++
			}
		}
		return matches < len(labels)
	})
}

// sum adds up series. A histogram gives its count.
func (p page) sum(name string, labels ...string) (total int) {
	for _, m := range p.series(name, labels...) {
		total += int(m.GetCounter().GetValue()+m.GetGauge().GetValue()) + int(m.GetHistogram().GetSampleCount())
	}
	return total
}

func (p page) expect(t *testing.T, want int, name string, labels ...string) {
	t.Helper()
	if got, found := p.sum(name, labels...), len(p.series(name, labels...)); got != want || found == 0 {
		t.Errorf("%s%.80q is %d in %d series, want %d", name, labels, got, found, want)
	}
}

func (p page) lint(t *testing.T) {
	t.Helper()
	var ours []*dto.MetricFamily
	for name, family := range p {
		if strings.HasPrefix(name, "klamm_") {
			ours = append(ours, family)
		}
	}
	if problems, err := promlint.NewWithMetricFamilies(ours).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("Prometheus's linter says: %v %v", problems, err)
	}
}

// scrapeWhen returns the first page that meets the condition.
func scrapeWhen(t *testing.T, addr, what string, met func(page) bool) page {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); <-time.After(5 * time.Millisecond) {
		if p := scrape(t, addr); met(p) {
			return p
		}
	}
	t.Fatalf("/metrics never showed %s", what)
	return nil
}
