//go:build compat

package compat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestCompressionTypeRecompressesAndEveryClientReadsIt(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	const topic = "recompressed" // one topic for all codecs, so that one JVM reads them all
	createTopic(t, broker.Addr, topic, 1, nil)
	var written []load
	var wantCodecs []string
	for _, stored := range codecs {
		alterTopic(t, broker.Addr, topic, "compression.type", new(strings.Replace(stored, "none", "uncompressed", 1)))
		for i, sent := range codecs {
			l := sample(topic, sent+" to "+stored, settings{"compression.type": sent})
			[]client{franz{}, kcat{}}[i%2].produce(t, broker.Addr, l)
			written, wantCodecs = append(written, l), append(wantCodecs, slices.Repeat([]string{stored}, sampleSize)...)
		}
	}

	checkContents(t, readWithAll(t, broker.Addr, topic), written...)
	if got := storedCodecs(t, broker, topic); !slices.Equal(got, wantCodecs) {
		t.Errorf("the log holds %v in turn, want %v", slices.Compact(got), codecs)
	}
}

func TestChangedSettingsApplyAtOnceAndAreKept(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, nil)
	addr := broker.Addr
	createTopic(t, addr, "own", 1, nil)
	createTopic(t, addr, "inheriting", 1, nil)
	// One producer stays connected, so that a setting must reach an open log and an open connection.
	producer := newFranz(t, addr, kgo.ProducerBatchCompression(kgo.NoCompression()))
	send := func(topic string, size int) error {
		return producer.ProduceSync(harness.Context(t), &kgo.Record{Topic: topic, Value: make([]byte, size)}).FirstErr()
	}
	checkLimit := func(topic string, limit int) {
		t.Helper()
		const overhead = 100
		must(t, send(topic, limit-overhead))
		if err := send(topic, limit); !errors.Is(err, kerr.MessageTooLarge) {
			t.Fatalf("a value of %d bytes in %s: got %v, want MESSAGE_TOO_LARGE", limit, topic, err)
		}
	}
	must(t, errors.Join(send("own", 50_000), send("inheriting", 50_000)))

	alterBroker(t, addr, "inheriting", "30000")
	checkLimit("inheriting", 30_000)
	alterBroker(t, addr, "inheriting", "20000", 1) // this broker's own outranks that of all brokers
	checkLimit("inheriting", 20_000)
	alterTopic(t, addr, "own", "max.message.bytes", new("40000"))
	checkLimit("own", 40_000)

	must(t, broker.Restart())
	checkLimit("own", 40_000)
	checkLimit("inheriting", 20_000)
	alterTopic(t, addr, "own", "max.message.bytes", nil)
	checkLimit("own", 20_000)
}

// alterTopic sets one of a topic's settings or, given nil, removes it.
func alterTopic(t *testing.T, addr, topic, name string, value *string) {
	t.Helper()
	change := kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: value}
	if value == nil {
		change.Op = kadm.DeleteConfig
	}
	admin := newAdmin(t, addr)
	defer admin.Close()
	altered, err := admin.AlterTopicConfigs(harness.Context(t), []kadm.AlterConfig{change}, topic)
	must(t, err)
	must(t, altered[0].Err)
	awaitSetting(t, addr, topic, name, func(c kadm.Config) bool {
		return value == nil && !ownSetting(c) || value != nil && c.MaybeValue() == *value
	})
}

// alterBroker sets message.max.bytes for the given brokers or, without any, for all. The topic inherits it.
func alterBroker(t *testing.T, addr, topic, maxBytes string, brokers ...int32) {
	t.Helper()
	admin := newAdmin(t, addr)
	defer admin.Close()
	altered, err := admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{{Name: "message.max.bytes", Value: &maxBytes}}, brokers...)
	must(t, err)
	must(t, altered[0].Err)
	awaitSetting(t, addr, topic, "max.message.bytes", func(c kadm.Config) bool { return c.MaybeValue() == maxBytes })
}

// awaitSetting is for Kafka, which answers a change before its broker has heard of it.
func awaitSetting(t *testing.T, addr, topic, name string, wanted func(kadm.Config) bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		if c := topicSetting(t, addr, topic, name); !wanted(c) {
			return fmt.Errorf("%s of %s is still %s, from %v", name, topic, c.MaybeValue(), c.Source)
		}
		return nil
	})
}

func topicSetting(t *testing.T, addr, topic, name string) kadm.Config {
	t.Helper()
	admin := newAdmin(t, addr)
	defer admin.Close()
	described, err := admin.DescribeTopicConfigs(harness.Context(t), topic)
	must(t, err)
	must(t, described[0].Err)
	at := slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name })
	if at < 0 {
		t.Fatalf("%s has no setting %s", topic, name)
	}
	return described[0].Configs[at]
}

func ownSetting(c kadm.Config) bool { return c.Source == kmsg.ConfigSourceDynamicTopicConfig }
