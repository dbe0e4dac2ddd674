package telemetry

import (
	"github.com/klamm/klamm/replica"
)

type kind string

const (
	counter   kind = "counter"
	gauge     kind = "gauge"
	histogram kind = "histogram"
)

// metric is a row of the table. Its name and labels are promised to users: add rows, and never change one.
type metric struct {
	name string
	kind kind
	help string
	series
}

// series says which series a metric has on one broker. Each gets the label "broker" besides these.
type series struct {
	labels []string
	read   func(*snapshot, emit)
}

// emit gives one series, with a text for each label.
type emit func(value int64, labels ...string)

var requestDuration = metric{
	"klamm_request_duration_seconds", histogram, "Time from a request's last byte until its response is ready, waiting included.",
	series{labels: []string{"api"}},
}

var metrics = []metric{
	{"klamm_requests_total", counter, "Requests served.",
		series{[]string{"api"}, requests}},
	{"klamm_request_errors_total", counter, "Error codes in responses. A response may have one for each partition.",
		series{[]string{"api", "error"}, requestErrors}},

	{"klamm_connections", gauge, "Open connections.",
		perListener(func(l *listenerCounters) int64 { return l.open.Load() })},
	{"klamm_connections_accepted_total", counter, "Connections accepted.",
		perListener(func(l *listenerCounters) int64 { return l.accepted.Load() })},
	{"klamm_connections_dropped_total", counter, "Connections that the broker closed for a fault, such as a malformed request.",
		perListener(func(l *listenerCounters) int64 { return l.faults.Load() })},

	{"klamm_topic_produced_records_total", counter, "Records appended as the leader.",
		perTopic(func(t replica.Traffic) int64 { return t.RecordsIn })},
	{"klamm_topic_produced_bytes_total", counter, "Bytes of the batches appended as the leader, as they are stored.",
		perTopic(func(t replica.Traffic) int64 { return t.BytesIn })},
	{"klamm_topic_fetched_bytes_total", counter, "Bytes of the batches sent to consumers.",
		perTopic(func(t replica.Traffic) int64 { return t.BytesOut })},

	{"klamm_replicas", gauge, "Partitions of which the broker holds a replica.",
		countReplicas(func(replica.Stats) bool { return true })},
	{"klamm_replicas_leading", gauge, "Partitions that the broker leads.",
		countReplicas(func(p replica.Stats) bool { return p.Leader })},
	{"klamm_replicas_offline", gauge, "Replicas whose log cannot be read.",
		countReplicas(func(p replica.Stats) bool { return p.Offline })},

	{"klamm_partitions_under_replicated", gauge, "Partitions that the broker leads, and that have a replica outside the ISR.",
		countReplicas(func(p replica.Stats) bool { return p.Leader && p.OutOfSync > 0 })},
	{"klamm_partitions_under_min_isr", gauge, "Partitions that the broker leads, and that refuse acks=all.",
		countReplicas(func(p replica.Stats) bool { return p.Leader && p.UnderMinISR })},
	{"klamm_partitions_offline", gauge, "Partitions of the cluster that have no leader. Every broker counts all of them.",
		perBroker(offlinePartitions)},
	{"klamm_follower_lag", gauge, "Offsets from the end of a follower's log to the end of the leader's, once it has fetched.",
		series{[]string{"topic", "partition", "follower"}, followerLags}},
	{"klamm_isr_shrinks_total", counter, "Times that the ISR of a partition which the broker leads has lost a replica.",
		perBroker(func(s *snapshot) int64 { return s.events.ISRShrinks })},
	{"klamm_isr_expansions_total", counter, "Times that the ISR of a partition which the broker leads has gained a replica.",
		perBroker(func(s *snapshot) int64 { return s.events.ISRExpansions })},
	{"klamm_elections_total", counter, "Elections that the broker has won, those at its start included.",
		perBroker(func(s *snapshot) int64 { return s.events.Elections })},
	{"klamm_elections_unclean_total", counter, "Elections that the broker has won, and that may have lost committed records.",
		perBroker(func(s *snapshot) int64 { return s.events.UncleanElections })},

	{"klamm_cluster_brokers", gauge, "Live brokers.",
		perBroker(func(s *snapshot) int64 { return int64(len(s.image.LiveBrokers())) })},
	{"klamm_cluster_controller", gauge, "1 on the controller, and 0 on the others.",
		perBroker(isController)},
	{"klamm_cluster_revision", gauge, "The revision of the metadata that the broker serves.",
		perBroker(func(s *snapshot) int64 { return s.image.Revision })},

	{"klamm_log_size_bytes", gauge, "Size of the log's segments, without their indexes.",
		perLog(func(p replica.Stats) int64 { return p.Size })},
	{"klamm_log_start_offset", gauge, "The first offset that can be read.",
		perLog(func(p replica.Stats) int64 { return p.LogStart })},
	{"klamm_log_end_offset", gauge, "The offset that the next record gets.",
		perLog(func(p replica.Stats) int64 { return p.LogEnd })},
	{"klamm_log_high_watermark", gauge, "The offset below which consumers can read.",
		perLog(func(p replica.Stats) int64 { return p.HighWatermark })},
	{"klamm_log_last_stable_offset", gauge, "The offset below which read_committed consumers can read.",
		perLog(func(p replica.Stats) int64 { return p.LastStable })},

	{"klamm_transactions_open", gauge, "Transactions that the broker coordinates, and that have begun and not ended.",
		perBroker(func(s *snapshot) int64 { return s.transactions.Open })},
	{"klamm_transactions_committed_total", counter, "Transactions committed.",
		perBroker(func(s *snapshot) int64 { return s.transactions.Committed })},
	{"klamm_transactions_aborted_total", counter, "Transactions aborted.",
		perBroker(func(s *snapshot) int64 { return s.transactions.Aborted })},
	{"klamm_transactions_timed_out_total", counter, "Transactions aborted for being open for longer than their timeout.",
		perBroker(func(s *snapshot) int64 { return s.transactions.TimedOut })},

	{"klamm_group_committed_offset", gauge, "The offset that the group last committed.",
		series{positionLabels, committedOffsets}},
	{"klamm_group_lag", gauge, "Offsets from the committed one to the high watermark.",
		series{positionLabels, lags}},
	{"klamm_group_omitted_offsets", gauge, "Committed offsets that have no series, because the broker has too many.",
		perBroker(func(s *snapshot) int64 { return s.omittedPositions })},

	{"klamm_cleaner_deleted_segments_total", counter, "Segments deleted by retention or after DeleteRecords.",
		perBroker(func(s *snapshot) int64 { return s.cleaner.SegmentsDeleted })},
	{"klamm_cleaner_compactions_total", counter, "Passes of compaction over a log.",
		perBroker(func(s *snapshot) int64 { return s.cleaner.Compactions })},
	{"klamm_cleaner_read_bytes_total", counter, "Bytes that compaction read.",
		perBroker(func(s *snapshot) int64 { return s.cleaner.BytesRead })},
	{"klamm_cleaner_written_bytes_total", counter, "Bytes that compaction wrote.",
		perBroker(func(s *snapshot) int64 { return s.cleaner.BytesWritten })},
	{"klamm_cleaner_errors_total", counter, "Failures of retention or compaction.",
		perBroker(func(s *snapshot) int64 { return s.cleaner.Errors })},
}
