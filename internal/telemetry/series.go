package telemetry

import (
	"strconv"

	"github.com/klamm/klamm/replica"
)

func perBroker(value func(*snapshot) int64) series {
	return series{read: func(s *snapshot, emit emit) { emit(value(s)) }}
}

func perListener(value func(*listenerCounters) int64) series {
	return series{[]string{"listener"}, func(s *snapshot, emit emit) {
		for name, l := range s.wire.listeners {
			emit(value(l), name)
		}
	}}
}

func perTopic(value func(replica.Traffic) int64) series {
	return series{[]string{"topic"}, func(s *snapshot, emit emit) {
		for _, t := range s.topics {
			emit(value(t), t.Topic)
		}
	}}
}

// perLog leaves out offline logs, whose figures mean nothing.
func perLog(value func(replica.Stats) int64) series {
	return series{[]string{"topic", "partition"}, func(s *snapshot, emit emit) {
		for _, p := range s.partitions {
			if !p.Offline {
				emit(value(p), p.Topic, strconv.Itoa(int(p.Partition)))
			}
		}
	}}
}

func countReplicas(counts func(replica.Stats) bool) series {
	return perBroker(func(s *snapshot) (n int64) {
		for _, p := range s.partitions {
			if counts(p) {
				n++
			}
		}
		return n
	})
}

// requests has a series for an API that was never called too, so that a rate sees the first call.
func requests(s *snapshot, emit emit) {
	for name, api := range s.wire.eachAPI {
		emit(int64(api.latency.point().Count), name)
	}
}

func requestErrors(s *snapshot, emit emit) {
	for name, api := range s.wire.eachAPI {
		for code, count := range api.eachError {
			emit(count, name, code)
		}
	}
}

func offlinePartitions(s *snapshot) (n int64) {
	for t := range s.image.Topics() {
		for _, p := range t.Partitions() {
			if !s.image.Live(p.Leader) {
				n++
			}
		}
	}
	return n
}

func isController(s *snapshot) int64 {
	if s.controller {
		return 1
	}
	return 0
}

func followerLags(s *snapshot, emit emit) {
	for _, p := range s.partitions {
		for _, f := range p.Followers {
			if f.LogEnd >= 0 {
				emit(p.LogEnd-f.LogEnd, p.Topic, strconv.Itoa(int(p.Partition)), strconv.Itoa(int(f.Broker)))
			}
		}
	}
}

var positionLabels = []string{"group", "topic", "partition"}

func committedOffsets(s *snapshot, emit emit) {
	for _, p := range s.positions {
		emit(p.Offset, p.Group, p.Topic, strconv.Itoa(int(p.Partition)))
	}
}

func lags(s *snapshot, emit emit) {
	for _, p := range s.positions {
		if lag, known := s.lag(p); known {
			emit(lag, p.Group, p.Topic, strconv.Itoa(int(p.Partition)))
		}
	}
}
