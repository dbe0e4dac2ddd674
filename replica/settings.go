package replica

import (
	"slices"
	"time"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/log"
)

// settings are a topic's settings, resolved once and shared by its partitions.
type settings struct {
	rules batch.Rules
	log   log.Config

	throttledLeaders, throttledFollowers throttledReplicas
}

// timing is the broker's settings for replication.
type timing struct {
	maxLag, fetchWait, recoveryWait, watermarkInterval time.Duration
	partitionBytes, responseBytes                      int32
}

func timingOf(v config.Values) timing {
	return timing{
		maxLag: config.ReplicaLag.Of(v), fetchWait: config.ReplicaFetchWait.Of(v),
		recoveryWait: config.RecoveryWait.Of(v), watermarkInterval: config.WatermarkInterval.Of(v),
		partitionBytes: config.ReplicaFetchBytes.Of(v), responseBytes: config.ReplicaResponseBytes.Of(v),
	}
}

func resolve(v config.Values) *settings {
	policy := config.CleanupPolicy.Of(v)
	return &settings{
		rules: batch.Rules{
			MaxBytes:           config.MaxMessageBytes.Of(v),
			MaxInflatedBytes:   config.MaxInflatedBytes.Of(v),
			RequireKeys:        slices.Contains(policy, "compact"),
			MaxRecordBytes:     config.MaxRecordBytes.Of(v),
			Recompress:         compression(v),
			LogAppendTime:      config.TimestampType.Of(v) == "LogAppendTime",
			TimestampBeforeMax: config.TimestampBeforeMax.Of(v),
			TimestampAfterMax:  config.TimestampAfterMax.Of(v),
		},
		log: log.Config{
			SegmentBytes:       config.SegmentBytes.Of(v),
			SegmentIndexBytes:  config.SegmentIndexBytes.Of(v),
			IndexIntervalBytes: config.IndexIntervalBytes.Of(v),
			SegmentAge:         config.SegmentAge.Of(v),
			SegmentJitter:      config.SegmentJitter.Of(v),
			FlushMessages:      config.FlushMessages.Of(v),
			FlushInterval:      config.FlushInterval.Of(v),

			Delete:         slices.Contains(policy, "delete"),
			Retention:      config.Retention.Of(v),
			RetentionBytes: config.RetentionBytes.Of(v),

			Compact:           slices.Contains(policy, "compact"),
			DeleteRetention:   config.DeleteRetention.Of(v),
			MinCompactionLag:  config.MinCompactionLag.Of(v),
			MaxCompactionLag:  config.MaxCompactionLag.Of(v),
			MinCleanableRatio: config.MinCleanableRatio.Of(v),
		},
		throttledLeaders:   throttled(config.ThrottledLeaders.Of(v)),
		throttledFollowers: throttled(config.ThrottledFollowers.Of(v)),
	}
}

// compression is nil for "producer".
func compression(v config.Values) *batch.Compression {
	return map[string]*batch.Compression{
		"uncompressed": {Codec: batch.None},
		"gzip":         {Codec: batch.Gzip, Level: config.GzipLevel.Of(v)},
		"snappy":       {Codec: batch.Snappy},
		"lz4":          {Codec: batch.LZ4, Level: config.LZ4Level.Of(v)},
		"zstd":         {Codec: batch.Zstd, Level: config.ZstdLevel.Of(v)},
	}[config.CompressionType.Of(v)]
}
