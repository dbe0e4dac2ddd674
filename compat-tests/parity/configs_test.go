//go:build compat

package parity

import (
	"cmp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/config"
)

var (
	thisBroker  = resource{kmsg.ConfigResourceTypeBroker, "1"}
	everyBroker = resource{kmsg.ConfigResourceTypeBroker, ""}
)

// replace is the older way to alter: settings that it leaves out go back to their defaults.
func replace(r resource, settings ...string) *kmsg.AlterConfigsRequest {
	altered := kmsg.AlterConfigsRequestResource{ResourceType: r.kind, ResourceName: r.name}
	for _, text := range settings {
		name, value := setting(text)
		altered.Configs = append(altered.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{altered}}
}

func tryAlter(r resource, edits ...string) *kmsg.IncrementalAlterConfigsRequest {
	return edited(alter(r, edits...), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true })
}

// badResources have no settings to describe or to alter.
func (s *scenario) badResources() []resource {
	return []resource{
		s.missing().resource(), {kmsg.ConfigResourceTypeTopic, ""}, {kmsg.ConfigResourceTypeTopic, "bad name"},
		{kmsg.ConfigResourceTypeBroker, "2"}, {kmsg.ConfigResourceTypeBroker, "-1"}, {kmsg.ConfigResourceTypeBroker, "one"}, {0, "a"}, {99, "a"},
	}
}

// probes lie on both sides of every bound that a setting has.
var probes = []string{
	"", " ", "word", "true", "FALSE", "0.5", "1.5", ".5", "1e-1", " 7 ", "+7", "07", "0x10", "1_0",
	"-9223372036854775808", "-131073", "-131072", "-3", "-2", "-1", "0", "1", "3", "4", "9", "10", "17", "18", "22", "23", "1023", "1024",
	"1048575", "1048576", "2147483639", "2147483640", "2147483647", "2147483648", "9223372036854775807", "9223372036854775808",
	"compact", "Compact", "delete,compact", "delete,delete", "delete,", "none", "gzip", "GZIP", "uncompressed", "LogAppendTime", "logappendtime",
	"*", "0:1", "0:1, 1:2", "0:1,0:1", "0:1,*", "0:",
}

func TestDescribeConfigs(t *testing.T) {
	s := begin(t)
	plain := s.topic("plain", 1)
	custom := s.topic("custom", 1,
		"retention.ms= 0500000000 ", "cleanup.policy=compact , delete", "preallocate=FALSE", "min.cleanable.dirty.ratio=.250", "segment.ms=604800000")
	for range s.versions(kmsg.DescribeConfigs) {
		for _, synonyms := range []bool{false, true} {
			for _, r := range []resource{plain.resource(), custom.resource(), s.offsetsTopic().resource()} {
				s.send(edited(describeConfigs(r), func(r *kmsg.DescribeConfigsRequest) { r.IncludeSynonyms, r.IncludeDocumentation = synonyms, synonyms }))
			}
		}
		s.send(describeConfigs(custom.resource(), "retention.ms", "no.such", "retention.ms", "log.retention.ms"))
		s.send(describeConfigs(custom.resource(), []string{}...))
		s.send(edited(describeConfigs(plain.resource(), "flush.ms"), func(r *kmsg.DescribeConfigsRequest) { r.Resources = append(r.Resources, r.Resources...) }))
		s.send(&kmsg.DescribeConfigsRequest{})
		for _, r := range s.badResources() {
			s.send(describeConfigs(r))
		}
	}
	for _, r := range []resource{{kmsg.ConfigResourceTypeBrokerLogger, "1"}, {kmsg.ConfigResourceTypeClientMetrics, "a"}} {
		s.differing("config-resources").send(describeConfigs(r, "no.such"))
	}
}

// The names come from Kafka, so a setting that Klamm lacks is found.
func TestEveryTopicSettingIsValidated(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for _, c := range s.send(describeConfigs(orders.resource())).(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
		req := validating(createTopics())
		for i, value := range probes {
			req.Topics = append(req.Topics, newTopic(s.name(c.Name, "-", i, "-", strings.Map(legalInNames, value)), 1, 1, c.Name+"="+value))
		}
		s.send(req)
	}
	for _, settings := range [][]string{
		{"min.compaction.lag.ms=10", "max.compaction.lag.ms=9"}, {"min.compaction.lag.ms=10", "max.compaction.lag.ms=10"},
		{"retention.ms=10", "local.retention.ms=20"}, {"retention.bytes=10", "local.retention.bytes=20"},
		{"retention.ms=1", "retention.ms=2"}, {"log.retention.ms=1"}, {"message.format.version=3.0"}, {"=1"},
	} {
		s.send(validating(createTopics(newTopic(s.name("new"), 1, 1, settings...))))
		s.send(tryAlter(orders.resource(), settings...))
	}
	s.differing("meaningless-values").send(tryAlter(orders.resource(), "min.cleanable.dirty.ratio=NaN"))
	for _, ratio := range []string{"0", "1", "1e-3", "0.0001", "2.5e-10"} {
		s.send(alter(orders.resource(), "min.cleanable.dirty.ratio="+ratio))
		s.send(describeConfigs(orders.resource(), "min.cleanable.dirty.ratio"))
	}
}

func legalInNames(c rune) rune {
	if strings.ContainsRune(" +,*:", c) {
		return '_'
	}
	return c
}

func TestIncrementalAlterConfigs(t *testing.T) {
	s := begin(t)
	type request = kmsg.IncrementalAlterConfigsRequest
	for v := range s.versions(kmsg.IncrementalAlterConfigs) {
		orders := s.topic(string('a'+rune(v)), 1, "flush.ms=5000").resource()
		for _, edits := range [][]string{
			{}, {"retention.ms=900000000", "segment.bytes=2000000"}, {"retention.ms"}, {"retention.ms", "no.such"},
			{"cleanup.policy+=compact"}, {"cleanup.policy+=compact,delete"}, {"cleanup.policy-=delete"}, {"cleanup.policy-=other"},
			{"cleanup.policy+=other"}, {"cleanup.policy-=compact"}, {"cleanup.policy+=delete"}, {"cleanup.policy+="}, {"cleanup.policy"},
			{"leader.replication.throttled.replicas+=0:1, 1:1"}, {"retention.ms+=1"}, {"no.such+=1"}, {"no.such=1"},
			{"flush.ms=1", "segment.ms=soon"}, {"flush.ms=1", "flush.ms"}, {"max.compaction.lag.ms=5"}, {"min.compaction.lag.ms=6"},
		} {
			s.send(tryAlter(orders, edits...))
			s.send(alter(orders, edits...))
			s.send(describeConfigs(orders))
		}
		s.send(edited(alter(orders, "flush.ms=1"), func(r *request) { r.Resources[0].Configs[0].Value = nil }))
		s.differing("errors-name-their-cause").send(edited(alter(orders, "flush.ms=1"), func(r *request) { r.Resources[0].Configs[0].Op = 9 }))
		s.send(edited(alter(orders, "flush.ms=1"), func(r *request) { r.Resources[0].Configs[0].Op = kmsg.IncrementalAlterConfigOpDelete }))
		s.send(edited(alter(orders, "flush.ms=1"), func(r *request) { r.Resources = append(r.Resources, r.Resources...) }))
		s.send(&request{})
		for _, r := range s.badResources() {
			s.send(alter(r, "min.insync.replicas=1"))
			s.send(alter(r, "min.insync.replicas=none"))
			s.send(alter(r))
		}
	}
}

func TestAlterConfigs(t *testing.T) {
	s := begin(t)
	type request = kmsg.AlterConfigsRequest
	for v := range s.versions(kmsg.AlterConfigs) {
		orders := s.topic(string('a'+rune(v)), 1, "flush.ms=5000").resource()
		for _, settings := range [][]string{
			{"retention.ms=900000000", "segment.bytes=2000000"}, {"segment.ms=soon"}, {"no.such=1"}, {"flush.ms=1", "flush.ms=2"}, {"retention.ms"}, {},
		} {
			s.send(edited(replace(orders, settings...), func(r *request) { r.ValidateOnly = true }))
			s.send(describeConfigs(orders))
			s.send(replace(orders, settings...))
			s.send(describeConfigs(orders))
		}
		s.send(&request{})
		for _, r := range s.badResources() {
			s.send(replace(r, "min.insync.replicas=1"))
		}
	}
}

func TestDescribeBrokerSettings(t *testing.T) {
	s := beginAlone(t)
	for range s.versions(kmsg.DescribeConfigs) {
		s.differing("broker-settings", "throttle-defaults", "own-defaults", "no-rebalance-delay", "read-only-settings", "read-only-security", "small-logins").
			send(describeConfigs(thisBroker))
		s.differing("min-isr").send(describeConfigs(everyBroker))
	}
}

var differingEdits = map[string][]string{
	"log.cleaner.threads=0":            {"thread-pools"},
	"max.connections=1000":             {"read-only-security"},
	"log.flush.interval.ms=-3":         {"meaningless-values"},
	"log.cleaner.backoff.ms=1000":      {"read-only-settings"},
	"producer.id.expiration.ms=100000": {"read-only-settings"},
}

func TestEveryDynamicBrokerSettingIsValidated(t *testing.T) {
	s := beginAlone(t)
	for _, d := range config.Definitions(config.Broker) {
		if !d.Dynamic {
			continue
		}
		for _, value := range []string{*cmp.Or(d.Default, new("1000")), "word", "-3", "0"} {
			edit := d.Name + "=" + value
			s.differing(differingEdits[edit]...).send(tryAlter(everyBroker, edit))
		}
	}
	for _, r := range []resource{thisBroker, everyBroker} {
		for _, edit := range []string{
			"num.partitions=3", "auto.create.topics.enable=false", "log.retention.hours=1", "node.id=2", "log.dirs=/elsewhere", "no.such=1",
			"min.insync.replicas=2", "log.cleanup.policy+=compact", "log.retention.ms+=1", "no.such+=1", "num.partitions", "no.such",
			"log.cleaner.backoff.ms=1000", "producer.id.expiration.ms=100000", "max.connections=1000",
		} {
			s.differing(differingEdits[edit]...).send(tryAlter(r, edit))
		}
		s.send(tryAlter(r, "log.cleaner.min.compaction.lag.ms=10", "log.cleaner.max.compaction.lag.ms=9"))
	}
}

func TestDynamicBrokerSettings(t *testing.T) {
	s := beginAlone(t)
	orders := s.topic("orders", 1)
	names := []string{"message.max.bytes", "log.retention.ms", "log.roll.ms", "log.cleanup.policy", "my.own"}
	for _, r := range []resource{thisBroker, everyBroker} {
		defer func() { s.send(alter(r, names...)) }()
	}
	for _, change := range []kmsg.Request{
		alter(everyBroker, "message.max.bytes=1100000", "log.retention.ms=700000000", "my.own=1"),
		alter(thisBroker, "message.max.bytes=1300000", "log.cleanup.policy+=delete", "my.own=2"),
		alter(orders.resource(), "max.message.bytes=1000"),
		alter(orders.resource(), "max.message.bytes"),
		replace(thisBroker, "log.roll.ms=700000000"),
		replace(thisBroker),
	} {
		s.send(change)
		s.send(describeConfigs(orders.resource()))
		s.send(describeConfigs(thisBroker, names...))
		s.send(describeConfigs(everyBroker))
		s.send(validating(createTopics(newTopic(s.name("new"), 1, 1))))
		for _, size := range []int{1_090_000, 1_200_000} {
			s.send(produce(orders, 0, records(strings.Repeat("x", size))))
		}
	}
}

func TestListConfigResources(t *testing.T) {
	s := begin(t)
	s.topic("plain", 1)
	s.topic("custom", 1, "flush.ms=1")
	for range s.versions(kmsg.ListConfigResources) {
		for _, kinds := range [][]int8{{2}, {4}, {16}, {32}, {2, 4, 2}, {0}, {2, 99}} {
			s.listing().send(&kmsg.ListConfigResourcesRequest{ResourceTypes: kinds})
		}
	}
	for _, kinds := range [][]int8{nil, {4, 8}} {
		s.listing().differing("config-resources").send(&kmsg.ListConfigResourcesRequest{ResourceTypes: kinds})
	}
}

func TestReplicationSettings(t *testing.T) {
	s := beginAlone(t)
	orders := s.topic("orders", 1)
	throttles := []string{
		"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second",
	}
	for _, r := range []resource{thisBroker, everyBroker} {
		defer func() { s.send(alter(r, throttles...)) }()
		for _, name := range throttles {
			s.send(alter(r, name+"=1000000000"))
		}
		s.send(edited(describeConfigs(r, throttles...), func(r *kmsg.DescribeConfigsRequest) { r.IncludeSynonyms = false }))
		s.differing("throttle-defaults").send(describeConfigs(thisBroker, throttles...))
		for _, edit := range []string{
			"replica.lag.time.max.ms=1", "replica.fetch.max.bytes=1", "broker.rack=a", "auto.leader.rebalance.enable=false",
			"default.replication.factor=2", "replica.selector.class=a", "unclean.leader.election.enable",
		} {
			s.send(tryAlter(r, edit))
		}
	}
	s.send(tryAlter(everyBroker, "unclean.leader.election.enable=true"))
	s.differing("unclean-for-one-broker").send(tryAlter(thisBroker, "unclean.leader.election.enable=true"))

	// Only as many replicas count as the partition has.
	s.send(alter(orders.resource(), "min.insync.replicas=2", "unclean.leader.election.enable=true", "follower.replication.throttled.replicas=*"))
	s.send(describeConfigs(orders.resource()))
	s.send(produce(orders, 0, records("a")))
	s.send(fetch(orders, 0, 0))
}
