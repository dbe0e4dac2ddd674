//go:build compat

package parity

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// These need no broker. They show that the harness can fail.

func TestOnlyWhatMustVaryIsMasked(t *testing.T) {
	ids := newTwins()
	views := [2]view{{side: kafka, addr: "127.0.0.1:1", twins: ids}, {side: klamm, addr: "127.0.0.1:2", twins: ids}}
	answer := func(port int32, topicID byte, edit func(*kmsg.MetadataResponse)) kmsg.Response {
		return edited(&kmsg.MetadataResponse{
			Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1, Host: "127.0.0.1", Port: port}},
			Topics: []kmsg.MetadataResponseTopic{
				{Topic: new("a"), TopicID: [16]byte{topicID}, Partitions: []kmsg.MetadataResponseTopicPartition{{ISR: []int32{1}}}},
			},
		}, edit)
	}
	type response = kmsg.MetadataResponse
	same := func(*response) {}
	for _, c := range []struct {
		ofKlamm kmsg.Response
		want    string
	}{
		{answer(2, 2, same), ""},
		{answer(2, 3, same), "Metadata.Topics[a].TopicID: id [1 "}, // it has a twin already
		{answer(2, 0, same), "Metadata.Topics[a].TopicID: id [1 "},
		{answer(1, 2, same), "Metadata.Brokers[1].Port: own -> 1"},
		{answer(2, 2, func(r *response) { r.Topics[0].ErrorCode = 3 }), "Metadata.Topics[a].ErrorCode: 0 -> 3"},
		{answer(2, 2, func(r *response) { r.Topics[0].Partitions[0].ISR = nil }), "Metadata.Topics[a].Partitions[0].ISR: [1] -> null"},
		{answer(2, 2, func(r *response) { r.Topics = append(r.Topics, r.Topics[0]) }), "Metadata.Topics[a']: absent -> present"},
		{answer(2, 2, func(r *response) { r.Topics = nil }), "Metadata.Topics[a]: present -> absent"},
		{nil, "Metadata: answer -> hang-up"},
	} {
		got := compare(kmsg.Metadata, views, [2]kmsg.Response{answer(1, 1, same), c.ofKlamm})
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], c.want)) {
			t.Errorf("got the mismatches %q, want %q", got, c.want)
		}
	}
}

func TestRecordsAreCompared(t *testing.T) {
	holding := func(data []byte) kmsg.Response {
		return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: data}}}}}
	}
	ids, good := newTwins(), records("a").bytes()
	views := [2]view{{side: kafka, twins: ids}, {side: klamm, twins: ids}}
	for field, data := range map[string][]byte{
		"Records":    records("b").bytes(),
		"Attributes": records("a").with(1).bytes(),
		"CRC":        edited(slices.Clone(good), func(b []byte) { b[atCRC]++ }),
	} {
		if got := compare(kmsg.Fetch, views, [2]kmsg.Response{holding(good), holding(data)}); len(got) != 1 || !strings.Contains(got[0], "[0]."+field+":") {
			t.Errorf("got the mismatches %q, want one in %s", got, field)
		}
	}
}

var sampleDifferences = []difference{{name: "listed", shows: []string{"Fetch.Topics[?].ErrorCode: 0 -> {1,2}"}}}

func TestADifferenceShowsExactlyWhereItIsExpected(t *testing.T) {
	listed, shown := []string{"listed"}, []string{"Fetch.Topics[a].ErrorCode: 0 -> 2"}
	for _, c := range []struct {
		mismatches, expected []string
		problems             int
	}{
		{shown, listed, 0},
		{shown, nil, 1},
		{nil, listed, 1},
		{shown, []string{"unlisted"}, 2},
		{append([]string{"Fetch.Topics[a].ErrorCode: 0 -> 22"}, shown...), listed, 1},
		{[]string{"Fetch.Topics[a].Partitions[0].ErrorCode: 0 -> 2"}, listed, 2},
	} {
		if got := newLedger(sampleDifferences).record(apiVersion{}, c.mismatches, c.expected); len(got) != c.problems {
			t.Errorf("%q, expecting %q: got the problems %q, want %d", c.mismatches, c.expected, got, c.problems)
		}
	}
}

func TestAnIncompleteRunFails(t *testing.T) {
	p := &pair{served: [2]map[kmsg.Key]versionRange{{kmsg.Fetch: {4, 6}}, {kmsg.Fetch: {3, 5}}}}
	l := newLedger(sampleDifferences)
	for range minExchanges - 1 {
		l.record(apiVersion{kmsg.Fetch, 4}, nil, nil)
	}
	for _, want := range []string{"only 499 exchanges", "Fetch at versions [5]", `"listed" no longer shows`} {
		if err := l.audit(p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the audit says %v, want %q", err, want)
		}
	}
	l.record(apiVersion{kmsg.Fetch, 5}, []string{"Fetch.Topics[a].ErrorCode: 0 -> 1"}, []string{"listed"})
	if err := l.audit(p); err != nil {
		t.Errorf("the audit of a complete run says %v", err)
	}
}
