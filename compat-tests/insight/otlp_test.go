//go:build compat

package insight

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	metricsservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// receiver keeps every span, and the latest value of each series.
type receiver struct {
	mu     sync.Mutex
	series map[string]int64
	spans  []*trace.Span
}

func attributes(all []*common.KeyValue) string {
	var texts []string
	for _, a := range all {
		text := a.Value.GetStringValue()
		if text == "" {
			text = fmt.Sprint(a.Value.GetIntValue())
		}
		texts = append(texts, a.Key+"="+text)
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

type metricsReceiver struct {
	metricsservice.UnimplementedMetricsServiceServer
	*receiver
}

func (r metricsReceiver) Export(_ context.Context, req *metricsservice.ExportMetricsServiceRequest) (*metricsservice.ExportMetricsServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range req.ResourceMetrics {
		if !strings.Contains(attributes(resource.Resource.Attributes), "service.name=orders-broker") {
			continue
		}
		for _, scope := range resource.ScopeMetrics {
			for _, m := range scope.Metrics {
				for _, p := range slices.Concat(m.GetSum().GetDataPoints(), m.GetGauge().GetDataPoints()) {
					r.series[m.Name+" "+attributes(p.Attributes)] = p.GetAsInt()
				}
				for _, p := range m.GetHistogram().GetDataPoints() {
					r.series[m.Name+" "+attributes(p.Attributes)] = int64(p.Count)
				}
			}
		}
	}
	return &metricsservice.ExportMetricsServiceResponse{}, nil
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*receiver
}

func (r traceReceiver) Export(_ context.Context, req *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range req.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

// receive returns the variables that point at a new receiver.
func receive(t *testing.T, protocol string) (*receiver, []string) {
	r := &receiver{series: map[string]int64{}}
	metrics, traces := metricsReceiver{receiver: r}, traceReceiver{receiver: r}
	variables := func(url string) []string {
		return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + url, "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol, "OTEL_SERVICE_NAME=orders-broker"}
	}
	if protocol == "grpc" {
		socket, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		server := grpc.NewServer()
		metricsservice.RegisterMetricsServiceServer(server, metrics)
		traceservice.RegisterTraceServiceServer(server, traces)
		go func() { _ = server.Serve(socket) }()
		t.Cleanup(server.Stop)
		return r, variables("http://" + socket.Addr().String())
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if m := new(metricsservice.ExportMetricsServiceRequest); req.URL.Path == "/v1/metrics" && proto.Unmarshal(body, m) == nil {
			_, _ = metrics.Export(req.Context(), m)
		} else if s := new(traceservice.ExportTraceServiceRequest); req.URL.Path == "/v1/traces" && proto.Unmarshal(body, s) == nil {
			_, _ = traces.Export(req.Context(), s)
		}
	}))
	t.Cleanup(server.Close)
	return r, variables(server.URL)
}

// outline writes each request of an API on a line, with its steps, its links and its status.
func (r *receiver) outline(api string) (text string) {
	for _, s := range r.spans {
		if s.Name != api {
			continue
		}
		text += attributes(s.Attributes)
		for _, step := range r.spans {
			if slices.Equal(step.ParentSpanId, s.SpanId) && step.StartTimeUnixNano >= s.StartTimeUnixNano && step.EndTimeUnixNano <= s.EndTimeUnixNano {
				text += " [" + step.Name + "]"
			}
		}
		for _, link := range s.Links {
			text += fmt.Sprintf(" link=%x-%x", link.TraceId, link.SpanId)
		}
		text += " status=" + s.Status.GetMessage() + "\n"
	}
	return text
}

func TestReceiverGetsMetricsAndSpans(t *testing.T) {
	const sender = "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331"
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r, variables := receive(t, protocol)
			d := startDev(t, "--brokers 2", variables...)
			client := d.franz(kgo.ClientID("shop"), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
			for range 2 {
				_, _ = kadm.NewClient(client).CreateTopic(t.Context(), 1, 2, nil, "orders") // it exists the second time
			}
			for _, parent := range []string{"00-" + sender + "-01", "nonsense", ""} {
				record := &kgo.Record{Topic: "orders", Value: make([]byte, 500), Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte(parent)}}}
				must(t, client.ProduceSync(t.Context(), record).FirstErr())
			}
			topics, err := kadm.NewClient(client).ListTopics(t.Context(), "orders")
			must(t, err)
			must(t, d.Stop())

			r.mu.Lock()
			defer r.mu.Unlock()
			leader := fmt.Sprint("broker=", topics["orders"].Partitions[0].Leader)
			for series, want := range map[string]int64{
				"klamm_topic_produced_records_total " + leader + " topic=orders":   3,
				"klamm_log_high_watermark " + leader + " partition=0 topic=orders": 3,
				"klamm_request_duration_seconds api=Produce " + leader:             3,
				"klamm_cluster_brokers " + leader:                                  2,
			} {
				if r.series[series] != want {
					t.Errorf("%s is %d, want %d", series, r.series[series], want)
				}
			}
			produce := `client.address=\S+ klamm.api.version=13 klamm.` + leader + ` messaging.client.id=shop messaging.destination.name=orders messaging.system=kafka \[append\] \[wait for replicas\]`
			must(t, matches(r.outline("Produce"), "^"+produce+" link="+sender+" status=\n("+produce+" status=\n){2}$"))
			must(t, matches(r.outline("CreateTopics"), `^.*\[commit metadata\] status=\n.*error.type=TOPIC_ALREADY_EXISTS.* status=TOPIC_ALREADY_EXISTS\n$`))
		})
	}
}

func TestSamplerDecidesOnSpansAndLeavesMetrics(t *testing.T) {
	t.Parallel()
	r, variables := receive(t, "http/protobuf")
	d := startDev(t, "--topic orders", append(variables, "OTEL_TRACES_SAMPLER=traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.2")...)
	client := d.franz(kgo.ProducerLinger(0))
	for range 300 {
		must(t, client.ProduceSync(harness.Context(t), &kgo.Record{Topic: "orders"}).FirstErr())
	}
	must(t, d.Stop())
	r.mu.Lock()
	defer r.mu.Unlock()
	if spans, counted := strings.Count(r.outline("Produce"), "\n"), r.series["klamm_requests_total api=Produce broker=1"]; spans < 15 || spans > 120 || counted != 300 {
		t.Errorf("of 300 requests, %d have a span and %d are counted", spans, counted)
	}
}
