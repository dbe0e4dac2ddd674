package promise

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/klammtest"
)

var routePattern = regexp.MustCompile(`"((?:GET|POST|PUT|PATCH|DELETE) /[^"]*)"[:,]`)

// routes are read from the source, since a ServeMux does not list its patterns.
func routes(t *testing.T) (all []string) {
	for _, folder := range []string{"../console", "../telemetry"} {
		paths, err := filepath.Glob(folder + "/*.go")
		must(t, err)
		for _, path := range paths {
			source, err := os.ReadFile(path)
			must(t, err)
			for _, match := range routePattern.FindAllSubmatch(source, -1) {
				if !strings.HasSuffix(path, "_test.go") {
					all = append(all, string(match[1]))
				}
			}
		}
	}
	return all
}

// TestPromisedRoutes also takes the fields of each GET's answer, from a broker with one of everything.
func TestPromisedRoutes(t *testing.T) {
	kafka := klammtest.New(t, klammtest.HTTP(), klammtest.Topic("t", 1), klammtest.Setting("message.max.bytes", "1000"))
	call := func(route, body string) []byte {
		method, path, _ := strings.Cut(strings.NewReplacer("{topic}", "t", "{group}", "g").Replace(route), " ")
		req, err := http.NewRequestWithContext(t.Context(), method, kafka.URL()+path, strings.NewReader(body))
		must(t, err)
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		if err != nil || resp.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s, %s, %v", route, resp.Status, answer, err)
		}
		return answer
	}
	call("GET /api/requests", "") // requests are noted only once somebody has looked
	call("POST /api/faults", `{"action": "delay", "delay_ms": 1, "api": "Fetch", "client": "nobody", "topic": "t", "broker": 1, "times": 1, "chance": 0.5, "seed": 1}`)
	call("POST /api/faults", `{"action": "error", "error": "NOT_ENOUGH_REPLICAS", "api": "Produce", "client": "nobody"}`)
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addrs()...), kgo.DefaultProduceTopic("t"), kgo.TransactionalID("x"),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ConsumeTopics("t"), kgo.ConsumerGroup("g"))
	must(t, err)
	defer client.Close()
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Key: []byte("k"), Value: []byte{0xff}, Headers: []kgo.RecordHeader{{Key: "h", Value: make([]byte, 300)}}}).FirstErr())
	must(t, client.PollFetches(t.Context()).Err())
	must(t, client.CommitUncommittedOffsets(t.Context()))
	if client.ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, 2000))).FirstErr() == nil {
		t.Fatal("a record above message.max.bytes was taken, so there is no hint to look at")
	}

	lines := routes(t)
	for _, route := range lines {
		if strings.HasPrefix(route, "GET /api/") {
			var answer any
			must(t, json.Unmarshal(call(route, ""), &answer))
			lines = append(lines, shape(route+" answers ", answer)...)
		} else if strings.HasPrefix(route, "GET ") {
			call(route, "")
		}
	}
	Keep(t, "http.txt", lines)
}

// shape lists the paths to a JSON value's numbers, strings and booleans.
func shape(path string, value any) (lines []string) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			lines = append(lines, shape(path+"."+name, field)...)
		}
	case []any:
		for _, item := range value {
			lines = append(lines, shape(path+"[]", item)...)
		}
	case float64:
		lines = []string{path + " number"}
	case string, bool:
		lines = []string{fmt.Sprintf("%s %T", path, value)}
	}
	return lines
}
