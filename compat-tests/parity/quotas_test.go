//go:build compat

package parity

import (
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type quotaOp = kmsg.AlterClientQuotasRequestEntryOp

// ample is a quota that holds up no scenario.
const ample = 2e9

var quotaNames = []string{"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate"}

// quotaEntry takes an entity as "TYPE=NAME,TYPE", where a type alone is its default.
func quotaEntry(entity string, ops ...quotaOp) kmsg.AlterClientQuotasRequestEntry {
	entry := kmsg.AlterClientQuotasRequestEntry{Ops: ops}
	for part := range strings.FieldsFuncSeq(entity, func(c rune) bool { return c == ',' }) {
		entityType, name := setting(part)
		entry.Entity = append(entry.Entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: entityType, Name: name})
	}
	return entry
}

func alterQuotas(entries ...kmsg.AlterClientQuotasRequestEntry) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: entries}
}

func tryQuota(entity string, ops ...quotaOp) *kmsg.AlterClientQuotasRequest {
	return edited(alterQuotas(quotaEntry(entity, ops...)), func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true })
}

func removeQuotas(entities ...string) *kmsg.AlterClientQuotasRequest {
	req := alterQuotas()
	for _, entity := range entities {
		entry := quotaEntry(entity)
		for _, name := range quotaNames {
			entry.Ops = append(entry.Ops, quotaOp{Key: name, Remove: true})
		}
		req.Entries = append(req.Entries, entry)
	}
	return req
}

func TestAlterClientQuotas(t *testing.T) {
	s := beginAlone(t)
	produceRate, consumeRate := quotaOp{Key: quotaNames[0], Value: ample}, quotaOp{Key: quotaNames[1], Value: ample}
	everything := &kmsg.DescribeClientQuotasRequest{}
	for range s.versions(kmsg.AlterClientQuotas) {
		for _, ops := range [][]quotaOp{
			{}, {produceRate}, {produceRate}, {consumeRate, {Key: "request_percentage", Value: 12.5}}, {{Key: produceRate.Key, Value: 7}, {Key: "no_such", Value: 1}},
			{{Key: "no_such", Remove: true}}, {produceRate, produceRate}, {{Key: produceRate.Key, Remove: true}, produceRate},
			{{Key: produceRate.Key, Value: -1, Remove: true}},
		} {
			s.send(tryQuota("user=alice", ops...))
			s.send(everything)
			s.send(alterQuotas(quotaEntry("user=alice", ops...)))
			s.send(everything)
		}
		s.send(alterQuotas())
		s.send(alterQuotas(quotaEntry("user=bob", produceRate), quotaEntry("group=a", produceRate), quotaEntry("user=", produceRate), quotaEntry("user", consumeRate)))
		s.send(everything)
		s.send(removeQuotas("user=alice", "user=bob", "user", "user=nobody"))
		s.send(everything)

		s.send(alterQuotas(quotaEntry("user=a,client-id=b", produceRate), quotaEntry("client-id=b,user=a", consumeRate)))
		s.settle() // although Kafka has answered with errors
		s.differing("refused-quotas-change-nothing").send(everything)
		s.send(removeQuotas("user=a,client-id=b"))
	}
}

func TestEveryQuotaIsValidated(t *testing.T) {
	s := begin(t)
	for _, name := range append([]string{"no_such", ""}, quotaNames...) {
		for _, entity := range []string{
			"", "user", "user=", "user=a", "user=a,user=b", "client-id", "client-id=", "client-id=a", "user,client-id=a", "user=a,client-id=", "User=a", "group=a",
			"=a", "ip", "ip=", "ip=127.0.0.9", "ip=::1", "ip=1:2:3", "ip=127.0.0.9,user=a", "ip,client-id",
		} {
			s.send(tryQuota(entity, quotaOp{Key: name, Value: 10}))
			s.send(tryQuota(entity, quotaOp{Key: name, Remove: true}))
		}
		for _, value := range []float64{
			math.Inf(-1), -1, 0, 1e-9, 0.5, 1, 1.5, 2 - 1e-7, 2 + 1e-7, 2 + 1e-5, math.MaxInt32, math.MaxInt32 + 1, math.MaxInt64, 1e19, math.MaxFloat64,
		} {
			s.send(tryQuota("user=a", quotaOp{Key: name, Value: value}))
			s.send(tryQuota("ip", quotaOp{Key: name, Value: value}))
		}
	}
	s.send(tryQuota("user=a", quotaOp{Key: "producer_byte_rate", Value: math.Inf(1)}))
	s.send(tryQuota("user=a", quotaOp{Key: "producer_byte_rate", Value: math.NaN()}))
	s.send(tryQuota("user=a", quotaOp{Key: "request_percentage", Value: math.NaN()}))
	s.send(tryQuota("user=a", quotaOp{Key: "request_percentage", Value: math.Inf(1)}))
	s.differing("quotas-for-addresses").send(tryQuota("ip=localhost", quotaOp{Key: "connection_creation_rate", Value: 1}))
}

func TestDescribeClientQuotas(t *testing.T) {
	s := beginAlone(t)
	entities := []string{
		"user=a", "user=b", "user", "client-id=a", "client-id", "user=a,client-id=a", "user=a,client-id", "user,client-id=a", "user,client-id",
		"user=<default>", "client-id=é /%&=+*", "ip=127.0.0.9", "ip",
	}
	set := alterQuotas()
	for i, entity := range entities {
		ops := []quotaOp{{Key: "producer_byte_rate", Value: ample + float64(i)}, {Key: "controller_mutation_rate", Value: ample + 0.25}}
		if strings.HasPrefix(entity, "ip") {
			ops = []quotaOp{{Key: "connection_creation_rate", Value: ample}}
		}
		set.Entries = append(set.Entries, quotaEntry(entity, ops...))
	}
	defer func() { s.send(removeQuotas(entities...)) }()
	s.send(set)

	type component = kmsg.DescribeClientQuotasRequestComponent
	filters := [][]component{nil}
	var sound []component
	for _, entityType := range []string{"user", "client-id", "ip", "group", ""} {
		for match := kmsg.QuotasMatchType(-1); match <= 3; match++ {
			for _, name := range []*string{nil, new(""), new("a"), new("<default>"), new("127.0.0.9")} {
				filters = append(filters, []component{{EntityType: entityType, MatchType: match, Match: name}})
			}
		}
		sound = append(sound, component{EntityType: entityType, Match: new("a")},
			component{EntityType: entityType, MatchType: kmsg.QuotasMatchTypeDefault}, component{EntityType: entityType, MatchType: kmsg.QuotasMatchTypeAny})
	}
	for _, first := range sound {
		for _, second := range sound {
			filters = append(filters, []component{first, second})
		}
	}
	for range s.versions(kmsg.DescribeClientQuotas) {
		for _, filter := range filters {
			s.send(&kmsg.DescribeClientQuotasRequest{Components: filter})
			s.send(&kmsg.DescribeClientQuotasRequest{Components: filter, Strict: true})
		}
	}
}
