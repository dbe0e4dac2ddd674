package config

import (
	"errors"
	"math"
	"regexp"
	"time"
)

const never = "9223372036854775807"

func topic[T any](name string, k kind[T], byDefault, help string) Setting[T] {
	return define(Topic, name, k, byDefault, help)
}

// What a topic accepts.
var (
	MaxMessageBytes = topic("max.message.bytes", intFrom(0), "1048588",
		"The largest record batch, as sent.").withBrokerDefault("message.max.bytes")
	TimestampType = topic("message.timestamp.type", oneOf("CreateTime", "LogAppendTime"), "CreateTime",
		"Whether records carry the producer's time or the broker's.").withBrokerDefault("log.message.timestamp.type")
	TimestampBeforeMax = topic("message.timestamp.before.max.ms", longFrom(0), never,
		"How far a record's time may lie before the broker's.").withBrokerDefault("log.message.timestamp.before.max.ms")
	TimestampAfterMax = topic("message.timestamp.after.max.ms", longFrom(0), "3600000",
		"How far a record's time may lie after the broker's.").withBrokerDefault("log.message.timestamp.after.max.ms")
	MinInSyncReplicas = topic("min.insync.replicas", intFrom(1), "1",
		"How many replicas must be in sync for a write with acks=all; at most the replication factor counts.").withBrokerDefault("min.insync.replicas")

	MaxRecordBytes = topic("max.decompressed.message.bytes", whole(Int, 1, 2147483639), "2147483639",
		"The largest record in a compressed batch, once inflated.").withBrokerDefault("max.decompressed.message.bytes")
	CompressionType = topic("compression.type", oneOf("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"), "producer",
		"The codec that batches are stored in; producer keeps the one they came in.").withBrokerDefault("compression.type")
	GzipLevel = topic("compression.gzip.level", gzipLevel, "-1",
		"The level for batches that the broker compresses with gzip.").withBrokerDefault("compression.gzip.level")
	LZ4Level = topic("compression.lz4.level", whole(Int, 1, 17), "9",
		"The level for batches that the broker compresses with lz4.").withBrokerDefault("compression.lz4.level")
	ZstdLevel = topic("compression.zstd.level", whole(Int, -131072, 22), "3",
		"The level for batches that the broker compresses with zstd.").withBrokerDefault("compression.zstd.level")
)

// How a topic's log is laid out and synced.
var (
	SegmentBytes = topic("segment.bytes", intFrom(1<<20), "1073741824",
		"The size at which a new segment begins.").withBrokerDefault("log.segment.bytes")
	SegmentAge = topic("segment.ms", millis(1), "604800000", "The age at which a new segment begins.").or(
		broker("log.roll.ms", millis(1), unset, "The default for segment.ms.").dynamic(),
		broker("log.roll.hours", duration(Int, time.Hour, 1), "168", "log.roll.ms in hours."))
	SegmentJitter = topic("segment.jitter.ms", millis(0), "0", "The most that chance takes off segment.ms.").or(
		broker("log.roll.jitter.ms", millis(0), unset, "The default for segment.jitter.ms.").dynamic(),
		broker("log.roll.jitter.hours", duration(Int, time.Hour, 0), "0", "log.roll.jitter.ms in hours."))
	SegmentIndexBytes = topic("segment.index.bytes", intFrom(4), "10485760",
		"The index size at which a new segment begins.").withBrokerDefault("log.index.size.max.bytes")
	IndexIntervalBytes = topic("index.interval.bytes", intFrom(0), "4096",
		"The bytes of log between index entries.").withBrokerDefault("log.index.interval.bytes")
	FlushMessages = topic("flush.messages", longFrom(1), never,
		"Sync the log, before acknowledging, once this many records are unsynced.").withBrokerDefault("log.flush.interval.messages")
	FlushInterval = topic("flush.ms", millis(0), never, "The longest that a record stays unsynced.").or(
		broker("log.flush.interval.ms", millis(0), unset, "The default for flush.ms.").dynamic(),
		broker("log.flush.scheduler.interval.ms", millis(0), never, "Stands in for log.flush.interval.ms."))

	_ = topic("preallocate", boolean, "false", "Whether segment files get their full size at once.").withBrokerDefault("log.preallocate").ignored()
	_ = topic("file.delete.delay.ms", millis(0), "60000",
		"How long a deleted segment's file lingers. Klamm keeps it for as long as it is being read.").withBrokerDefault("log.segment.delete.delay.ms").ignored()
)

// What a topic keeps.
var (
	CleanupPolicy = topic("cleanup.policy", listOf(oneOf("compact", "delete")), "delete",
		"delete drops old segments; compact keeps each key's latest record.").withBrokerDefault("log.cleanup.policy")
	MinCompactionLag = topic("min.compaction.lag.ms", millis(0), "0",
		"How long a record is safe from compaction.").withBrokerDefault("log.cleaner.min.compaction.lag.ms")
	MaxCompactionLag = topic("max.compaction.lag.ms", millis(1), never,
		"How long a record may wait for compaction.").withBrokerDefault("log.cleaner.max.compaction.lag.ms")

	Retention = topic("retention.ms", millis(-1), "604800000", "The age at which a segment is deleted; -1 for never.").or(
		broker("log.retention.ms", brokerRetention(Long, time.Millisecond), unset, "The default for retention.ms.").dynamic(),
		broker("log.retention.minutes", brokerRetention(Int, time.Minute), unset, "log.retention.ms in minutes."),
		broker("log.retention.hours", brokerRetention(Int, time.Hour), "168", "log.retention.ms in hours."))
	RetentionBytes = topic("retention.bytes", longFrom(math.MinInt64), "-1",
		"The size of a partition above which its oldest segments are deleted; -1 for any.").withBrokerDefault("log.retention.bytes")
	DeleteRetention = topic("delete.retention.ms", millis(0), "86400000",
		"How long a tombstone outlives its first compaction.").withBrokerDefault("log.cleaner.delete.retention.ms")
	MinCleanableRatio = topic("min.cleanable.dirty.ratio", ratio, "0.5",
		"The share of a log that must be uncompacted for compaction to begin.").withBrokerDefault("log.cleaner.min.cleanable.ratio")
)

// Replication.
var (
	UncleanElection = topic("unclean.leader.election.enable", boolean, "false",
		"Whether a replica that may lack committed records can lead.").withBrokerDefault("unclean.leader.election.enable")
	ThrottledLeaders = topic("leader.replication.throttled.replicas", throttledReplicas, "",
		"The replicas, as PARTITION:BROKER or *, that leader.replication.throttled.rate applies to.")
	ThrottledFollowers = topic("follower.replication.throttled.replicas", throttledReplicas, "",
		"The replicas, as PARTITION:BROKER or *, that follower.replication.throttled.rate applies to.")
)

// Settings of features that Klamm lacks. Tools such as MirrorMaker 2 name them all.
var (
	remoteStorage = topic("remote.storage.enable", boolean, "false", "Tiered storage. Only false is accepted.")

	_ = topic("local.retention.ms", longFrom(-2), "-2", forTiers).withBrokerDefault("log.local.retention.ms").ignored()
	_ = topic("local.retention.bytes", longFrom(-2), "-2", forTiers).withBrokerDefault("log.local.retention.bytes").ignored()
	_ = topic("remote.copy.lag.ms", longFrom(-1), "0", forTiers).withBrokerDefault("log.remote.copy.lag.ms").ignored()
	_ = topic("remote.copy.lag.bytes", longFrom(-1), "-1", forTiers).withBrokerDefault("log.remote.copy.lag.bytes").ignored()
	_ = topic("remote.log.copy.disable", boolean, "false", forTiers).ignored()
	_ = topic("remote.log.delete.on.disable", boolean, "false", forTiers).ignored()
	_ = topic("errors.deadletterqueue.group.enable", boolean, "false", "For share groups.").ignored()
)

const forTiers = "For tiered storage."

// brokerRetention refuses 0, as Kafka does: it would empty every topic.
func brokerRetention(typ Type, unit time.Duration) kind[time.Duration] {
	count := duration(typ, unit, math.MinInt64)
	return kind[time.Duration]{typ: typ, parse: func(text string) (time.Duration, error) {
		age, err := count.parse(text)
		if err == nil && age == 0 {
			return 0, errors.New("it must be at least 1, or -1 for never")
		}
		return age, err
	}}
}

var gzipLevel = kind[int]{typ: Int, parse: func(text string) (int, error) {
	level, err := whole(Int, -1, 9).parse(text)
	if err != nil || level == 0 {
		return 0, errors.New("it must be from 1 to 9, or -1")
	}
	return level, nil
}}

var throttledReplicas = kind[[]string]{typ: List, parse: func(text string) ([]string, error) {
	if ok, _ := regexp.MatchString(`^(\*|(\d+:\d+)?(\s*,\s*(\d+:\d+)?)*)$`, text); !ok {
		return nil, errors.New("it must be * or a list of PARTITION:BROKER")
	}
	return splitList(text), nil
}}
