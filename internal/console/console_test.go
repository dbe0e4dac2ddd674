package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/klammtest"
)

type api struct {
	*klammtest.Cluster
	t   *testing.T
	url string
}

func start(t *testing.T, options ...klammtest.Option) api {
	kafka := klammtest.New(t, append(options, klammtest.HTTP())...)
	return api{kafka, t, kafka.URL()}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call takes "METHOD PATH [BODY]", and returns "STATUS BODY".
func (a api) call(line string, edits ...func(*http.Request)) string {
	a.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	req, err := http.NewRequest(parts[0], a.url+parts[1], strings.NewReader(parts[2]))
	must(a.t, err)
	for _, edit := range edits {
		edit(req)
	}
	resp, err := http.DefaultClient.Do(req)
	must(a.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(a.t, err)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func (a api) expect(line, pattern string, edits ...func(*http.Request)) string {
	a.t.Helper()
	got := a.call(line, edits...)
	if !regexp.MustCompile(pattern).MatchString(got) {
		a.t.Errorf("%.100s\ngot  %.1500s\nwant %s", line, got, pattern)
	}
	return got
}

func (a api) await(line, pattern string) {
	a.t.Helper()
	for deadline, ticks := time.Now().Add(time.Minute), time.Tick(10*time.Millisecond); time.Now().Before(deadline); <-ticks {
		if regexp.MustCompile(pattern).MatchString(a.call(line)) {
			return
		}
	}
	a.expect(line, pattern)
}

func (a api) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(a.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(a.t, err)
	a.t.Cleanup(client.Close)
	return client
}

// values returns the records' values, and where to go on.
func (a api) values(query string) (values, next string) {
	a.t.Helper()
	var page struct {
		Records []struct{ Value struct{ Text string } }
		Next    string
	}
	must(a.t, json.Unmarshal([]byte(a.expect("GET /api/topics/orders/records?"+query, "^200")[4:]), &page))
	for _, r := range page.Records {
		values += r.Value.Text
	}
	return values, page.Next
}

func TestRecordsAreFoundByOffsetTimeAndPage(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Topic("orders", 2))
	var records []*kgo.Record
	for i := range 7 {
		records = append(records, &kgo.Record{Topic: "orders", Partition: int32(i % 2), Value: fmt.Append(nil, i), Timestamp: time.Unix(int64(1000+i), 0)})
	}
	must(t, a.client().ProduceSync(t.Context(), records...).FirstErr())

	for query, want := range map[string]string{
		"": "0123456", "limit=3": "456", "from=start&limit=3": "012", "from=2": "456", "partition=1": "135", "from=99": "", "from=1970-01-01T00:16:43Z": "3456",
	} {
		if got, _ := a.values(query); got != want {
			t.Errorf("%s gives %q, want %q", query, got, want)
		}
	}
	all, next := "", "start"
	for range 5 {
		var page string
		page, next = a.values("limit=2&from=" + next)
		all += page
	}
	a.expect(`POST /api/topics/orders/records {"partition":1,"value":"7"}`, `^200 {"offset":3,"partition":1}`)
	if tail, _ := a.values("from=" + next); all != "0123456" || tail != "7" {
		t.Errorf("the pages hold %q, and then %q", all, tail)
	}
	a.expect("GET /api/topics/orders", `"offsets":8,.*"high_watermark":4,.*"segments":\[{"base":0,"end":4,`)
	a.expect("GET /api/topics/orders/records?from=soon", "^400 .*from is start, end")
	a.expect("GET /api/topics/orders/records?partition=2", "^400 .*from 0 to 1")
	a.expect("GET /api/topics/other/records", "^404")
}

func TestNextPageKeepsThePlaceInAPartitionThatIsAway(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Brokers(2))
	_, err := kadm.NewClient(a.client()).CreateTopic(t.Context(), 1, 1, nil, "orders")
	must(t, err)
	a.expect(`POST /api/topics/orders/records {"value":"seen"}`, "^200")
	_, next := a.values("from=start")
	topics, err := kadm.NewClient(a.client()).ListTopics(t.Context(), "orders")
	must(t, err)
	a.Stop(int(topics["orders"].Partitions[0].Leader))
	a.expect("GET /api/topics/orders/records?from="+next, `"next":"at,0:1","elsewhere":1`)
}

func TestBytesSurviveTheAPIInBothDirections(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Topic("orders", 3))
	a.expect(`POST /api/topics/orders/records {"key":"a","headers":[{"key":"h","value":"é"},{"key":"h"}]}`, `"partition":1`)
	client := a.client(kgo.ConsumeTopics("orders"), kgo.TransactionalID("t"))
	if r := client.PollFetches(t.Context()).Records()[0]; string(r.Key) != "a" || r.Value != nil || fmt.Sprintf("%q", r.Headers) != `[{"h" "é"} {"h" ""}]` || r.Headers[1].Value != nil {
		t.Errorf("a client reads %+v", r)
	}
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte{0xff}, Value: []byte(strings.Repeat("x", 40_000))}).FirstErr())
	must(t, client.EndTransaction(t.Context(), kgo.TryAbort))
	a.await("GET /api/topics/orders/records?partition=0",
		`"key":{"base64":"/w==","size":1},"value":{"text":"x+","size":40000,"cut":true},"headers":\[\],"transaction":"record".*"transaction":"abort"`)

	a.expect(`POST /api/topics/__transaction_state/records {}`, "^400 .*only the broker")
	a.expect(`POST /api/topics/orders/records {"valeu":"a"}`, "^400 .*unknown field")
	a.expect(`POST /api/topics/orders/records {"value":"`+strings.Repeat("x", 2<<20)+`"}`, "^400 .*max.message.bytes")
	a.expect(`POST /api/topics/orders/records {"value":"`+strings.Repeat("x", 4<<20)+`"}`, "^413")
}

func TestGroupShowsItsLagAndWhyItRebalanced(t *testing.T) {
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			a := start(t, klammtest.Topic("orders", 1), klammtest.Setting("group.consumer.min.heartbeat.interval.ms", "50"), klammtest.Setting("group.consumer.heartbeat.interval.ms", "50"))
			a.expect(`POST /api/topics/orders/records {}`, "^200")
			a.expect(`POST /api/groups/a%2Fb/wait {"until":"stable","timeout_ms":0}`, "^504")
			options := []kgo.Opt{kgo.ConsumerGroup("a/b"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(50 * time.Millisecond)}
			if protocol == "consumer" {
				options = append(options, kgo.ServerSideBalancer())
			}
			client := a.client(options...)
			records := client.PollFetches(t.Context()).Records()
			a.expect(`POST /api/groups/a%2Fb/wait {"until":"stable","members":1}`, `^200 .*"type":"`+protocol+`".*"assignment":{"orders":\[0\]}.*"reason":"a member joined".*"lag":1,`)
			a.expect(`POST /api/groups/a%2Fb/wait {"until":"no-lag","timeout_ms":0}`, "^504 .*a lag of 1")
			must(t, client.CommitRecords(t.Context(), records...))
			a.expect(`POST /api/groups/a%2Fb/wait {"until":"no-lag"}`, `^200 .*"committed":1,"end":1,"lag":0`)
			a.expect("POST /api/groups/a%2Fb/rebalance", "^200")
			a.expect(`POST /api/groups/a%2Fb/wait {"until":"stable"}`, `^200 .*"reason":"it was forced"`)
			a.expect("GET /api/groups", `"total":1,.*"name":"a/b"`)
			a.expect("POST /api/groups/other/rebalance", "^404")
		})
	}
}

func TestLeaderMovesAndBrokersComeAndGo(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Brokers(3), klammtest.Topic("orders", 1))
	for _, id := range []string{"2", "3"} {
		a.expect(`POST /api/topics/orders/leader {"broker":`+id+`}`, "^200")
		a.expect("GET /api/topics/orders", `"leader":`+id)
	}
	a.expect("POST /api/brokers/3/crash", "^200")
	a.await("GET /api/topics/orders", `"under_replicated":1,.*"leader":[12]`)
	a.expect("GET /api/cluster", `"id":3,"state":"stopped"`)
	a.expect(`POST /api/topics/orders/leader {"broker":3}`, "is not in the ISR")
	a.expect("POST /api/brokers/3/restart", "^200")
	a.await("GET /api/topics/orders", `"under_replicated":0,.*"follower_lag":{"\d":0,"\d":0}`)
	a.expect("POST /api/brokers/4/stop", "^404")

	for id := 1; id <= 3; id++ {
		a.Crash(id)
	}
	a.expect("GET /api/cluster", `^200 .*"id":1,"state":"stopped"`)
	a.expect("GET /api/topics/orders", "^503")
}

func TestCompactNowLeavesEachKeysLastValue(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Topic("orders", 1))
	for _, record := range []string{`{"key":"a","value":"1"}`, `{"key":"b","value":"2"}`, `{"key":"a","value":"3"}`} {
		a.expect("POST /api/topics/orders/records "+record, "^200")
	}
	a.expect("POST /api/topics/orders/compact", "^400 .*does not include compact")
	_, err := kadm.NewClient(a.client()).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, "orders")
	must(t, err)
	a.expect("POST /api/topics/orders/compact", "^200")
	if got, _ := a.values(""); got != "23" {
		t.Errorf("the topic holds %q", got)
	}
}

func TestResetLeavesOnlyTheFirstTopicsAndNoFault(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Brokers(2), klammtest.Topic("orders", 1))
	must(t, a.client(kgo.AllowAutoTopicCreation()).ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}, &kgo.Record{Topic: "later"}).FirstErr())
	a.expect(`POST /api/faults {"action":"disconnect"}`, `^200 {"id":1`)
	a.Crash(2)
	a.expect("POST /api/reset", "^200")
	a.expect("GET /api/topics", `"total":1,.*"name":"orders".*"under_replicated":0,.*"offsets":0`)
	must(t, a.client().ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
}

func TestBadRuleIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	a := start(t)
	for rule, cause := range map[string]string{
		`{}`: "the action is one of", `{"action":"error"}`: "takes an error", `{"action":"error","error":"OOPS"}`: "no error",
		`{"action":"delay"}`: "takes a delay", `{"action":"disconnect","api":"Publish"}`: "no API", `{"action":"stall"}`: "takes a broker",
		`{"action":"disconnect","chance":2}`: "from 0 to 1", `{"action":"stall","broker":9}`: "no broker 9", `[`: "the body",
	} {
		a.expect("POST /api/faults "+rule, "^40[04] .*"+cause)
	}
	a.expect(`POST /api/pose {"release":"9"}`, "^400 .*no release")
	a.expect("GET /api/faults", `{"pose":"","rules":\[\]}`)
}

func TestABrokerForKeepsDoesNotBreakOnRequest(t *testing.T) {
	t.Parallel()
	cluster, err := klamm.Start(t.Context(), klamm.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", Topics: []klamm.Topic{{Name: "a"}}})
	must(t, err)
	defer cluster.Close()
	a := api{t: t, url: "http://" + cluster.HTTPAddr()}
	for _, path := range []string{"faults", "pose", "reset", "brokers/1/crash", "topics/a/leader", "topics/a/compact", "groups/a/rebalance"} {
		a.expect("POST /api/"+path, "^403 .*only klamm dev")
	}
	a.expect("GET /api/cluster", `"state":"live".*"dev":false`)
	a.expect("GET /", "^200 <!doctype html>")
}

func TestLongListsOfRecordsHeadersSegmentsAndRebalancesAreCut(t *testing.T) {
	t.Parallel()
	a := start(t, klammtest.Topic("orders", 1), klammtest.Setting("log.roll.ms", "1"))
	count := func(line, text string, want int) {
		t.Helper()
		if got := strings.Count(a.expect(line, "^200"), text); got != want {
			t.Errorf("%s has %s %d times, want %d", line, text, got, want)
		}
	}
	client := a.client(kgo.ProducerLinger(0))
	for n := range int64(60) { // each rolls a segment
		headers := slices.Repeat([]kgo.RecordHeader{{Key: "h", Value: []byte(strings.Repeat("x", 257))}}, 17)
		must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Timestamp: time.Now().Add(time.Duration(n) * time.Second), Headers: headers}).FirstErr())
	}
	a.expect("GET /api/topics/orders/records?limit=101", "^400 .*from 0 to 100")
	count("GET /api/topics/orders/records?limit=1", `"text":"`+strings.Repeat("x", 256)+`"`, 16)
	count("GET /api/topics/orders", `"base":`, 50)

	a.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.HeartbeatInterval(5*time.Millisecond))
	for range 21 {
		a.expect(`POST /api/groups/g/wait {"until":"stable","members":1}`, "^200")
		a.expect("POST /api/groups/g/rebalance", "^200")
	}
	count("GET /api/groups/g", `"reason":`, 20)
}
