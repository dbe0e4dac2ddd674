package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Groups that speak the consumer protocol.
var (
	ConsumerMaxSize   = broker("group.consumer.max.size", intFrom(1), "2147483647", "The most members in one group of the consumer protocol.")
	ConsumerAssignors = broker("group.consumer.assignors", assignors, "uniform,range", "The assignors that members may ask for. The first is the default.")
	ConsumerMigration = broker("group.consumer.migration.policy", oneOf("bidirectional", "upgrade", "downgrade", "disabled"), "bidirectional",
		"Which way a group with members may move: `upgrade` to the consumer protocol, `downgrade` from it, `bidirectional` or `disabled`.")

	ConsumerSession            = bounded("session.timeout.ms", 1, "45000", "45000", "60000", "How long a silent member keeps its partitions.")
	ConsumerHeartbeat          = bounded("heartbeat.interval.ms", 1, "5000", "5000", "15000", "How often members send heartbeats, which is when they hear of changes.")
	ConsumerAssignmentInterval = bounded("assignment.interval.ms", 0, "0", "1000", "15000", "The least time between two new assignments.")
)

// The settings of share and streams groups.
var (
	_ = otherGroups("errors.deadletterqueue.copy.record.enable", boolean, "false")
	_ = otherGroups("errors.deadletterqueue.topic.name", text, "")
	_ = otherGroups("share.assignment.interval.ms", intFrom(0), "1000")
	_ = otherGroups("share.auto.offset.reset", text, "latest")
	_ = otherGroups("share.delivery.count.limit", intFrom(2), "5")
	_ = otherGroups("share.heartbeat.interval.ms", intFrom(1), "5000")
	_ = otherGroups("share.isolation.level", oneOf("read_committed", "read_uncommitted"), "read_uncommitted")
	_ = otherGroups("share.partition.max.record.locks", intFrom(100), "2000")
	_ = otherGroups("share.record.lock.duration.ms", intFrom(1000), "30000")
	_ = otherGroups("share.renew.acknowledge.enable", boolean, "true")
	_ = otherGroups("share.session.timeout.ms", intFrom(1), "45000")
	_ = otherGroups("streams.assignment.interval.ms", intFrom(0), "1000")
	_ = otherGroups("streams.assignor.name", text, "sticky")
	_ = otherGroups("streams.heartbeat.interval.ms", intFrom(1), "5000")
	_ = otherGroups("streams.initial.rebalance.delay.ms", intFrom(0), "3000")
	_ = otherGroups("streams.num.standby.replicas", intFrom(0), "0")
	_ = otherGroups("streams.rack.aware.assignment.tags", listOf(text), "")
	_ = otherGroups("streams.session.timeout.ms", intFrom(1), "45000")
)

func otherGroups[T any](name string, k kind[T], byDefault string) Setting[T] {
	return define(Group, name, k, byDefault, "For share or streams groups.").ignored()
}

var assignors = kind[[]string]{typ: List, choices: []string{"uniform", "range"}, parse: func(text string) ([]string, error) {
	if text == "" {
		return nil, errors.New("it must name an assignor")
	}
	return listOf(oneOf("uniform", "range")).parse(strings.NewReplacer(
		javaAssignors+"UniformAssignor", "uniform", javaAssignors+"RangeAssignor", "range").Replace(text))
}}

// javaAssignors begins the class names by which Kafka's files may list the assignors.
const javaAssignors = "org.apache.kafka.coordinator.group.assignor."

// Bounded is a group's setting, for which the broker has a default, a minimum and a maximum.
type Bounded struct {
	Setting[time.Duration]
	least, most Setting[time.Duration]
}

func bounded(name string, floor int64, least, byDefault, most, help string) Bounded {
	k, own := intMillis(floor), "consumer."+name
	return Bounded{
		Setting: define(Group, own, k, byDefault, help).or(broker("group."+own, k, byDefault, "The default for "+own+".")),
		least:   broker("group.consumer.min."+name, k, least, "The lowest "+own+" of a group."),
		most:    broker("group.consumer.max."+name, k, most, "The highest "+own+" of a group."),
	}
}

// Within returns the value in force, or the nearest bound if those have moved since it was set.
func (b Bounded) Within(v Values) time.Duration {
	return min(max(b.Of(v), b.least.Of(v)), b.most.Of(v))
}

// ValidateGroup checks a group's own settings against the broker's.
func ValidateGroup(v Values) error {
	for _, name := range slices.Sorted(maps.Keys(v.Group)) {
		if Lookup(Group, name) == nil {
			return fmt.Errorf("unknown group setting %q", name)
		}
		if err := validate(Group, name, v.Group[name]); err != nil {
			return err
		}
	}
	return validateTiming(v)
}

// validateTiming also checks the broker's defaults, when v has no group's settings.
func validateTiming(v Values) error {
	name := func(b Bounded) string {
		if _, own := v.Group[b.Name]; own {
			return b.Name
		}
		return b.Synonyms[0].Name
	}
	for _, b := range []Bounded{ConsumerSession, ConsumerHeartbeat, ConsumerAssignmentInterval} {
		if value := b.Of(v); value < b.least.Of(v) {
			return fmt.Errorf("%s is below %s, which is %d", name(b), b.least.Name, b.least.Of(v).Milliseconds())
		} else if value > b.most.Of(v) {
			return fmt.Errorf("%s is above %s, which is %d", name(b), b.most.Name, b.most.Of(v).Milliseconds())
		}
	}
	if ConsumerHeartbeat.Of(v) >= ConsumerSession.Of(v) {
		return fmt.Errorf("%s is not below %s", name(ConsumerHeartbeat), name(ConsumerSession))
	}
	return nil
}

// groupSynonyms names the default once, by the broker's setting if there is one.
func (v Values) groupSynonyms(d *Definition) []Origin {
	return slices.DeleteFunc(slices.Collect(v.Origins(d)), func(o Origin) bool {
		return o.Source == FromDefault && o.Definition == d && len(d.Synonyms) > 0
	})
}
