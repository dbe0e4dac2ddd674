// Package protocol is the JSON lines that "klamm compat" and a driver exchange. docs/drivers.md is its specification.
//
// Within a Version, things may be added but never changed, and an addition that a driver must act on comes with a
// Feature.
package protocol

// Version is the only version of the protocol so far.
const Version = 1

// Hello is the first line that a driver prints.
type Hello struct {
	Protocol int       `json:"protocol"`
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	Features []Feature `json:"features"`
}

// Op names a command.
type Op string

// The commands. Each of those for an admin is a Feature too.
const (
	Open  Op = "open"
	Close Op = "close"

	Produce           Op = "produce"
	BeginTransaction  Op = "begin_transaction"
	CommitTransaction Op = "commit_transaction"
	AbortTransaction  Op = "abort_transaction"

	Assign    Op = "assign"
	Subscribe Op = "subscribe"
	Poll      Op = "poll"
	Seek      Op = "seek"
	Commit    Op = "commit"

	Metadata         Op = "metadata"
	ListOffsets      Op = "list_offsets"
	CreateTopic      Op = "create_topic"
	DeleteTopic      Op = "delete_topic"
	CreatePartitions Op = "create_partitions"
	DescribeConfigs  Op = "describe_configs"
	AlterConfigs     Op = "alter_configs"
	DeleteRecords    Op = "delete_records"
	ListGroups       Op = "list_groups"
	GroupOffsets     Op = "group_offsets"
	DeleteGroup      Op = "delete_group"
)

// Feature is something that a driver declares its library can do.
type Feature string

// The features, besides the codecs, the assignors and the admin's commands, which go by their own names.
const (
	CanProduce           Feature = "produce"
	Acks                 Feature = "acks"
	DeliveryReports      Feature = "delivery_reports"
	ExplicitPartition    Feature = "explicit_partition"
	Headers              Feature = "headers"
	Timestamps           Feature = "timestamps"
	Idempotence          Feature = "idempotence"
	Transactions         Feature = "transactions"
	TransactionalOffsets Feature = "transactional_offsets"
	CanAssign            Feature = "assign"
	CanSubscribe         Feature = "subscribe"
	CanSeek              Feature = "seek"
	CanCommit            Feature = "commit"
	AutoCommit           Feature = "auto_commit"
	ReadCommitted        Feature = "read_committed"
	StaticMembership     Feature = "static_membership"
	ConsumerProtocol     Feature = "consumer_protocol"
)

// Role is what kind of client a driver's process is.
type Role string

// The roles. A Processor is a consumer and a transactional producer together.
const (
	Producer  Role = "producer"
	Consumer  Role = "consumer"
	Processor Role = "processor"
	Admin     Role = "admin"
)

// Values that stand in for a number.
const (
	// Unset leaves a record's partition or timestamp to the library.
	Unset = -1
	// Latest and Earliest are the ends of a partition, in ListOffsets.
	Latest   = -1
	Earliest = -2
)

// Request is a command. It carries only the fields that its Op uses.
type Request struct {
	ID int `json:"id"`
	Op Op  `json:"op"`

	Role      Role              `json:"role,omitempty"`
	Bootstrap string            `json:"bootstrap,omitempty"`
	Settings  *Settings         `json:"settings,omitempty"`
	Records   []Record          `json:"records,omitempty"`
	Positions []Position        `json:"positions,omitempty"`
	Topics    []string          `json:"topics,omitempty"`
	TimeoutMs int               `json:"timeout_ms,omitempty"`
	Topic     string            `json:"topic,omitempty"`
	Group     string            `json:"group,omitempty"`
	Timestamp int64             `json:"timestamp,omitempty"`
	Count     int32             `json:"count,omitempty"`
	Replicas  int16             `json:"replicas,omitempty"`
	Configs   map[string]string `json:"configs,omitempty"`
}

// Reply answers the Request with the same ID.
type Reply struct {
	ID          int    `json:"id"`
	Error       string `json:"error,omitempty"`
	Unsupported string `json:"unsupported,omitempty"`

	Records   []Record          `json:"records,omitempty"`
	Positions []Position        `json:"positions,omitempty"`
	Leaders   []int32           `json:"leaders,omitempty"`
	Groups    []string          `json:"groups,omitempty"`
	Configs   map[string]string `json:"configs,omitempty"`
}

// Settings have neutral names. One that is absent is left at the library's default, but for AutoCommit.
type Settings struct {
	ClientID string `json:"client_id"`

	Acks            string `json:"acks,omitempty"`
	Compression     string `json:"compression,omitempty"`
	Idempotent      bool   `json:"idempotent,omitempty"`
	TransactionalID string `json:"transactional_id,omitempty"`
	MaxRecordBytes  int32  `json:"max_record_bytes,omitempty"`

	Group            string `json:"group,omitempty"`
	OffsetReset      string `json:"offset_reset,omitempty"`
	AutoCommit       bool   `json:"auto_commit,omitempty"`
	Isolation        string `json:"isolation,omitempty"`
	Assignor         string `json:"assignor,omitempty"`
	GroupProtocol    string `json:"group_protocol,omitempty"`
	InstanceID       string `json:"instance_id,omitempty"`
	SessionTimeoutMs int    `json:"session_timeout_ms,omitempty"`
	HeartbeatMs      int    `json:"heartbeat_ms,omitempty"`
}

// Record is one to produce, which has no Offset, or one that was consumed. A nil Key or Value is null.
type Record struct {
	Topic     string   `json:"topic"`
	Partition int32    `json:"partition"`
	Offset    int64    `json:"offset,omitempty"`
	Timestamp int64    `json:"timestamp"`
	Key       []byte   `json:"key"`
	Value     []byte   `json:"value"`
	Headers   []Header `json:"headers,omitempty"`
}

// Header is a record's header.
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Position is an offset in a partition.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}
