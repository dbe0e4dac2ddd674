//go:build compat

package insight

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`

func TestConsoleInABrowser(t *testing.T) {
	d, b := startDev(t, "--brokers 3 --override offsets.topic.num.partitions=3"), startBrowser(t)
	b.open(d.url)
	b.sees("Live brokers 3 of 3")
	for page, advice := range map[string]string{"Topics": "No topics yet", "Groups": "No groups yet", "Requests": "No requests yet", "Hints": "Nothing looks wrong"} {
		b.click(page)
		b.sees(advice)
		b.picture("empty-" + strings.ToLower(page))
	}
	_, err := kadm.NewClient(d.franz()).CreateTopic(t.Context(), 3, 3, nil, "orders")
	must(t, err)

	browseRecords(d, b)
	watchLagFall(d, b)
	watchISRShrinkAndHeal(b)
	showMarkupAsText(d, b)
	breakAndExplain(d, b)
	if complaints := b.complaints(); complaints != nil {
		t.Errorf("the browser complains: %q", complaints)
	}
	if got := b.evaluate("performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length"); got != "0" {
		t.Errorf("the page made %s requests elsewhere", got)
	}
}

func browseRecords(d dev, b browser) {
	b.click("Topics")
	b.click("orders")
	b.sees("No records here")
	var orders string
	for i, item := range []string{"rope", "helmet", "lantern", "map", "boots", "flask"} {
		orders += fmt.Sprintf(`%c|{"order":%d,"item":%q,"quantity":%d}`+"\n", "abd"[i%3], 9007199254740993+i, item, 1+i%4)
	}
	d.produce("-t orders -K| -H source=shop -X partitioner=murmur2", orders)
	b.sees(`1 0 \S+ a {"order":9007199254740993,"item":"rope"`)
	b.sees(`flask`)
	b.picture("topic")

	b.click("JSON")
	b.use("//td[contains(., 'rope')]", "click", struct{}{})
	b.sees(`Value { "order": 9007199254740993, "item": "rope", "quantity": 1 } Headers source: shop`)
	b.picture("record")
	b.click("Hex")
	b.sees("Key 61 Value 7b 22")
	b.click("Text")

	b.typeInto("partition", "1")
	b.click("From an offset")
	b.typeInto("offset", "1")
	b.sees(`Key Value 1 1 \S+ a {[^}]*"map"[^}]*} Produce a record`)
	b.typeInto("key", "a")
	b.typeInto("value", "from the console")
	b.click("Produce")
	b.sees("1 2 .* a from the console")
	must(d.t, matches(harness.Run(d.t, d.kcat("-C -t orders -p 1 -o 2 -e")).Stdout, "^from the console\n$"))
}

func watchLagFall(d dev, b browser) {
	member := d.franz(kgo.ClientID("invoicer"), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	b.click("Groups")
	b.click("billing")
	b.sees("State Stable Members 1 Lag 7 .*invoicer .* orders 0, 1, 2 .*a member joined")
	for lag := 7; lag > 0; {
		records := member.PollRecords(harness.Context(d.t), 3).Records()
		must(d.t, member.CommitRecords(d.t.Context(), records...))
		lag -= len(records)
		b.sees(fmt.Sprint("Members 1 Lag ", lag))
	}
	harness.Eventually(d.t, func() error {
		return matches(b.evaluate("(p => p[0].y < p[p.length - 1].y)([...document.querySelector('polyline').points])"), "true")
	})
	b.picture("group")
}

func watchISRShrinkAndHeal(b browser) {
	b.click("Brokers")
	b.use("//tr[td[1]='3']//button[.='Crash']", "click", struct{}{})
	b.sees("Live brokers 2 of 3 .*Under-replicated 6")
	b.picture("brokers")
	b.click("Topics")
	b.sees("orders 3 under-replicated")
	b.picture("topics")
	b.click("orders")
	b.sees("3 under-replicated(.*3 out){3}")
	b.click("Light or dark")
	b.use("//tr[td[1]='1']/td[2]", "click", struct{}{})
	b.sees(`0{20}\.log · offsets 0 to 2`)
	b.picture("shrunk")
	b.click("Brokers")
	b.click("Start")
	b.click("Topics")
	b.click("orders")
	b.sees(`in sync Partition Leader ISR[^\n]* 0 \d [123]{3} `)
}

func showMarkupAsText(d dev, b browser) {
	t := d.t
	client := d.franz(kgo.ClientID(markup), kgo.ConsumerGroup(markup), kgo.ConsumeTopics("orders"))
	hostile := []byte(markup)
	must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: hostile, Value: hostile, Headers: []kgo.RecordHeader{{Key: markup, Value: hostile}}}).FirstErr())
	staysText := func(times int) {
		t.Helper()
		b.sees(fmt.Sprintf("(%s.*){%d}", regexp.QuoteMeta(markup), times))
		must(t, matches(b.evaluate("document.querySelectorAll('main img, main script').length + ' ' + (document.title === 'run')"), "^0 false$"))
	}
	b.use("//td[contains(., 'onerror')]", "click", struct{}{})
	staysText(6)
	b.click("Requests")
	staysText(1)
	b.click("Groups")
	b.use("//a[contains(., 'onerror')]", "click", struct{}{})
	staysText(3)
	client.Close()
}

func breakAndExplain(d dev, b browser) {
	b.click("Faults")
	b.typeInto("times", "2")
	b.click("Add the rule")
	b.sees("NOT_ENOUGH_REPLICAS Produce .*0 of 2")
	d.produce("-t orders -X client.id=shop", "retried\n")
	b.sees("2 of 2")
	b.picture("faults")
	b.click("Light or dark")
	b.click("Requests")
	b.click("shop")
	b.sees("Produce v\\d+ .* ok .*(Produce v\\d+ .* NOT_ENOUGH_REPLICAS.*){2}")
	b.use("//tr[contains(., 'NOT_ENOUGH_REPLICAS')]", "click", struct{}{})
	b.sees("Response .*ErrorCode=19")
	b.picture("requests")

	d.sendTooMuch()
	b.click("Hints")
	b.sees("batch too large .* Fix: ")
	b.picture("hints")
}
