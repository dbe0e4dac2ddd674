package telemetry_test

import (
	"io"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/telemetry"
	"github.com/klamm/klamm/log"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

func startServer(t *testing.T) (*telemetry.Server, string) {
	server, err := telemetry.NewServer(telemetry.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server.Serve(listener)
	t.Cleanup(func() { server.Close() })
	return server, listener.Addr().String()
}

func always[T any](items ...T) func() iter.Seq[T] {
	return func() iter.Seq[T] { return slices.Values(items) }
}

func idleBroker(id int32) telemetry.Broker {
	apis := []wire.API{{Key: kmsg.Produce}, {Key: kmsg.Fetch}, {Key: kmsg.Heartbeat}, {Key: kmsg.FindCoordinator}}
	return telemetry.Broker{
		ID: id, Wire: telemetry.NewWireCounters(apis, []string{"PLAINTEXT"}), Cleaner: func() log.CleanerStats { return log.CleanerStats{} },
		Image: metadata.Empty, Events: func() replica.Events { return replica.Events{} }, Transactions: func() txn.Stats { return txn.Stats{} },
		Partitions: always[replica.Stats](), Topics: always[replica.Traffic](), Positions: always[group.Position](),
	}
}

func TestHealthyBeforeReadyAndAfter(t *testing.T) {
	server, addr := startServer(t)
	expect := func(ready int) {
		t.Helper()
		for path, want := range map[string]int{"/healthz": http.StatusOK, "/metrics": http.StatusOK, "/readyz": ready, "/other": http.StatusNotFound} {
			if status, _ := get(t, addr, path); status != want {
				t.Errorf("%s gave %d, want %d", path, status, want)
			}
		}
	}
	expect(http.StatusServiceUnavailable)
	server.SetReady(true)
	expect(http.StatusOK)
	server.SetReady(false)
	expect(http.StatusServiceUnavailable)
}

func TestBrokersComeAndGo(t *testing.T) {
	server, addr := startServer(t)
	leader, coordinator := idleBroker(1), idleBroker(2)
	leader.Partitions = always(replica.Stats{Topic: "t", Leader: true, HighWatermark: 10}, replica.Stats{Topic: "t", Partition: 1, Offline: true})
	coordinator.Positions = always(group.Position{Group: "g", Topic: "t", Offset: 4}, group.Position{Group: "g", Topic: "t", Partition: 1})
	leader.Wire.Hooks().Served(kmsg.Produce, nil, time.Second)
	remove := server.Add(leader)
	server.Add(coordinator)
	p := scrape(t, addr)
	p.expect(t, 1, "klamm_requests_total", "broker=1")
	p.expect(t, 0, "klamm_requests_total", "broker=2")
	p.expect(t, 1, "klamm_replicas_offline", "broker=1")
	p.expect(t, 6, "klamm_group_lag", "broker=2", "partition=0")
	if len(p.series("klamm_group_lag"))+len(p.series("klamm_log_end_offset")) != 2 {
		t.Error("the offline log has a lag or an end")
	}

	remove()
	p = scrape(t, addr)
	for name := range p {
		if len(p.series(name, "broker=1")) > 0 || name == "klamm_group_lag" {
			t.Errorf("%s outlived its broker", name)
		}
	}
	server.Add(idleBroker(1))
	scrape(t, addr).expect(t, 0, "klamm_requests_total", "broker=1")
}

func TestLatencyFallsInItsBucket(t *testing.T) {
	server, addr := startServer(t)
	b := idleBroker(1)
	server.Add(b)
	times := []time.Duration{0, time.Millisecond, time.Millisecond + 1, 1500 * time.Millisecond, time.Hour}
	for _, took := range times {
		b.Wire.Hooks().Served(kmsg.Fetch, nil, took)
	}
	histogram := scrape(t, addr).series("klamm_request_duration_seconds", "api=Fetch")[0].Histogram
	for _, bucket := range histogram.Bucket {
		within := slices.DeleteFunc(slices.Clone(times), func(took time.Duration) bool { return took.Seconds() > bucket.GetUpperBound() })
		if int(bucket.GetCumulativeCount()) != len(within) {
			t.Errorf("got %v, want %v", bucket, within)
		}
	}
	if sum := histogram.GetSampleSum(); sum < 3601.502 || sum > 3601.503 || len(histogram.Bucket) < 10 {
		t.Errorf("got %v", histogram)
	}
}

func TestErrorCountsOnceAsTheClientSeesIt(t *testing.T) {
	server, addr := startServer(t)
	b := idleBroker(1)
	server.Add(b)
	code := kerr.CoordinatorNotAvailable.Code
	for _, version := range []int16{3, 4} {
		resp := &kmsg.FindCoordinatorResponse{Version: version, ErrorCode: code, Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{ErrorCode: code}}}
		b.Wire.Hooks().Served(kmsg.FindCoordinator, resp, 0)
	}
	b.Wire.Hooks().Served(kmsg.Heartbeat, &kmsg.HeartbeatResponse{ErrorCode: -1}, 0)
	p := scrape(t, addr)
	p.expect(t, 2, "klamm_request_errors_total", "api=FindCoordinator", "error=COORDINATOR_NOT_AVAILABLE")
	p.expect(t, 1, "klamm_request_errors_total", "api=Heartbeat", "error=UNKNOWN_SERVER_ERROR")
}

func TestCountingAllocatesNothing(t *testing.T) {
	served := idleBroker(1).Wire.Hooks().Served
	for _, resp := range []kmsg.Response{
		&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{{}, {ErrorCode: 1}}}}},
		&kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{}, {ErrorCode: 1}}}}},
		&kmsg.FindCoordinatorResponse{Coordinators: make([]kmsg.FindCoordinatorResponseCoordinator, 3)},
	} {
		if allocs := testing.AllocsPerRun(100, func() { served(kmsg.Key(resp.Key()), resp, time.Second) }); allocs > 0 {
			t.Errorf("counting a %T allocates %v times", resp, allocs)
		}
	}
}

func TestConnectionBeyondTheLimitIsClosed(t *testing.T) {
	_, addr := startServer(t)
	var last net.Conn
	for range 257 {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		last = conn
	}
	_, _ = io.WriteString(last, "GET /healthz HTTP/1.0\r\n\r\n")
	if answer, err := io.ReadAll(last); len(answer) > 0 {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestHeadersAbove32KiBAreRefused(t *testing.T) {
	_, addr := startServer(t)
	for size, want := range map[int]int{30 << 10: http.StatusOK, 40 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		if status, _ := get(t, addr, "/healthz?"+strings.Repeat("x", size)); status != want {
			t.Errorf("%d bytes gave %d, want %d", size, status, want)
		}
	}
}

func TestFifthScrapeAtOnceIsRefused(t *testing.T) {
	server, addr := startServer(t)
	open := make(chan struct{})
	slow := idleBroker(1)
	slow.Events = func() replica.Events { <-open; return replica.Events{} }
	server.Add(slow)
	statuses := make(chan int)
	for range 5 {
		go func() {
			status := 0
			if resp, err := web.Get("http://" + addr + "/metrics"); err == nil {
				status, _ = resp.StatusCode, resp.Body.Close()
			}
			statuses <- status
		}()
	}
	got := []int{<-statuses}
	close(open)
	if got = append(got, <-statuses, <-statuses, <-statuses, <-statuses); !slices.Equal(got, []int{503, 200, 200, 200, 200}) {
		t.Errorf("got %v", got)
	}
}
