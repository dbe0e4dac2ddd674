//go:build compat

package insight

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

const (
	quickHints = "--override klamm.hints.delay.ms=1500 "
	quickBeat  = " -X heartbeat.interval.ms=100 "
)

func (d dev) request(method, path, body string) string {
	req, err := http.NewRequest(method, d.url+path, strings.NewReader(body))
	must(d.t, err)
	resp, err := http.DefaultClient.Do(req)
	must(d.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		d.t.Fatalf("%s: %s %s %v", path, resp.Status, answer, err)
	}
	return string(answer)
}

func (d dev) awaitMembers(count int) {
	d.request(http.MethodPost, "/api/groups/billing/wait", fmt.Sprintf(`{"until":"stable","members":%d}`, count))
}

// expectOnly waits for a hint in the log and in the API, and for no other.
func (d dev) expectOnly(kind, problem, fix string) {
	d.t.Helper()
	d.awaitLog(`msg="hint: ` + kind + `" problem=".*` + problem + `.*" fix=".*` + fix)
	must(d.t, matches(d.request(http.MethodGet, "/api/hints", ""), `^\[{"kind":"`+kind+`","problem":"[^{]*`+problem+`[^{]*}\]`))
}

func TestHintAtAnAdvertisedAddressThatDoesNotWork(t *testing.T) {
	t.Parallel()
	closed, err := proctest.FreeAddrs(1)
	must(t, err)
	d := startDev(t, quickHints+"--topic orders --override advertised.listeners=PLAINTEXT://"+closed[0])
	harness.Run(t, d.kcat("-L -X client.id=shop")) // which works, and misleads
	producer := d.kcat("-P -t orders -X client.id=shop")
	producer.Stdin = strings.NewReader("hello\n")
	harness.Background(t, producer)
	d.expectOnly("advertised-address", "shop.* told that the broker is at "+closed[0], "advertised.listeners")
}

func TestHintAtAConsumerThatSkipsRecords(t *testing.T) {
	t.Parallel()
	d := startDev(t, quickHints+"--topic orders")
	d.produce("-t orders", "1\n2\n3\n")
	harness.Background(t, d.kcat("-G billing orders"))
	d.expectOnly("started-at-end", "billing.* will not get offsets 0 to 2", "auto.offset.reset=earliest")
}

func TestHintAtAGroupThatWaitsForADeadMember(t *testing.T) {
	t.Parallel()
	d := startDev(t, quickHints+"--topic orders:2")
	killed := harness.Background(t, d.kcat(quickBeat+"-X client.id=killed -G billing orders"))
	d.awaitMembers(1)
	killed.Kill()
	harness.Background(t, d.kcat(quickBeat+"-G billing orders"))
	d.expectOnly("dead-member", "billing.* waits for member .*killed", "session.timeout.ms")
}

func TestHintAtADeadMemberOfTheConsumerProtocol(t *testing.T) {
	t.Parallel()
	d := startDev(t, quickHints+"--topic orders:2 --override group.consumer.min.heartbeat.interval.ms=100 --override group.consumer.heartbeat.interval.ms=100")
	member := func(id string) {
		d.franz(kgo.ClientID(id), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ServerSideBalancer(), kgo.RetryTimeout(1))
	}
	member("cut-off")
	d.awaitMembers(1)
	d.request(http.MethodPost, "/api/faults", `{"action":"delay","delay_ms":600000,"client":"cut-off"}`)
	defer d.request(http.MethodDelete, "/api/faults", "")
	member("other")
	d.expectOnly("dead-member", "billing.* waits for member .*cut-off", "session.timeout.ms")
}

func TestHintAtIdleConsumers(t *testing.T) {
	t.Parallel()
	d := startDev(t, quickHints+"--topic orders:2")
	for range 3 {
		harness.Background(t, d.kcat(quickBeat+"-G billing orders"))
	}
	d.expectOnly("idle-consumers", "1 of 3 members have no partition", "add partitions")
}

func TestHintAtATransactionThatHoldsReadersBack(t *testing.T) {
	t.Parallel()
	d := startDev(t, quickHints+"--topic orders")
	d.produce("-t orders", "before\n")
	forgetful := d.franz(kgo.TransactionalID("shop"))
	must(t, forgetful.BeginTransaction())
	must(t, forgetful.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	d.produce("-t orders", "after\n")
	harness.Background(t, d.kcat("-C -t orders"))
	d.expectOnly("open-transaction", "orders-0 at offset 1, while the log ends at 3", "commit or abort")
}

func (d dev) sendTooMuch() {
	producer := d.kcat("-P -t orders -X message.max.bytes=5000000")
	producer.Stdin = strings.NewReader(strings.Repeat("x", 2_000_000) + "\n")
	if _, err := producer.Run(harness.Context(d.t)); err == nil {
		d.t.Error("a record of 2 MB was taken")
	}
}

func TestHintAtABatchThatIsTooLarge(t *testing.T) {
	t.Parallel()
	d := startDev(t, quickHints+"--topic orders")
	d.sendTooMuch()
	d.expectOnly("batch-too-large", "Topic orders .*above max.message.bytes", "klamm topic alter orders")
}

// The broker is reached at another address than it advertises, as behind a port mapping.
func TestHealthyRunGivesNoHint(t *testing.T) {
	t.Parallel()
	d := startDev(t, "--topic orders:3 --topic empty --override advertised.listeners=PLAINTEXT://LOCALHOST:0")
	harness.Run(t, d.kcat("-L -X client.id=lister"))
	d.produce("-t orders -K:", "a:1\nb:2\nd:3\n")
	harness.Run(t, d.kcat("-C -t orders -o end -e"))
	harness.Background(t, d.kcat(quickBeat+"-G latecomers empty"))
	var members []*harness.Process
	for count := 1; count <= 3; count++ {
		members = append(members, harness.Background(t, d.kcat(quickBeat+"-X auto.offset.reset=earliest -X partition.assignment.strategy=cooperative-sticky -G billing orders")))
		d.awaitMembers(count)
	}
	must(t, members[0].Stop())
	d.awaitMembers(2)
	shop := d.franz(kgo.TransactionalID("shop"))
	for _, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		must(t, shop.BeginTransaction())
		must(t, shop.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
		must(t, shop.EndTransaction(t.Context(), commit))
	}

	// This one comes only after the delay, and so after any that the run could have caused. Twice, as a group is looked at again.
	for _, group := range []string{"first", "second"} {
		harness.Background(t, d.kcat("-X client.id="+group+" -G "+group+" orders"))
		d.awaitLog("hint: started-at-end.*" + group)
	}
	if log := d.Output().Stderr; strings.Count(log, "hint: ") != 2 {
		t.Errorf("there are other hints:\n%s", log)
	}
}
