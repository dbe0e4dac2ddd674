package replica

import (
	"slices"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/log"
)

// settings are a topic's settings, resolved once and shared by its partitions.
type settings struct {
	rules  batch.Rules
	log    log.Config
	minISR int
}

func resolve(v config.Values) *settings {
	return &settings{
		rules: batch.Rules{
			MaxBytes:           config.MaxMessageBytes.Of(v),
			MaxInflatedBytes:   config.MaxInflatedBytes.Of(v),
			RequireKeys:        slices.Contains(config.CleanupPolicy.Of(v), "compact"),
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
		},
		minISR: config.MinInSyncReplicas.Of(v),
	}
}
