package state

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg" //nolint:depguard // for the formats of stored records, not for requests

	"github.com/klamm/klamm/internal/metadata"
)

const (
	keyVersion, valueVersion = 0, 1
	// lastEpochTag keeps Transaction.LastEpoch, so that a retry is recognised after a failover too. Kafka 4.4 has
	// tags 0 to 3 and skips others; this one is far from those that it will add.
	lastEpochTag = 10_000
)

// maxListBytes leaves room in a batch of the default size for the longest id, and for what a decision adds. A
// transaction whose decision could not be stored would never end.
const maxListBytes = 1_000_000

// listBytes is at least what the partitions take in a record.
func listBytes(partitions metadata.PartitionSet) int {
	bytes := 4 * len(partitions)
	for topic := range partitions.ByTopic() {
		bytes += len(topic) + 6
	}
	return bytes
}

// Record is a record of __transaction_state, in Kafka's format. It replaces all that is known of a transactional id,
// or deletes it if Transaction is nil.
type Record struct {
	ID          string
	Transaction *Transaction
}

// Encode returns the record's key and value.
func (r Record) Encode() (key, value []byte) {
	key = (&kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: r.ID}).AppendTo(nil)
	t := r.Transaction
	if t == nil {
		return key, nil
	}
	v := kmsg.NewTxnMetadataValue()
	v.Version, v.ProducerID, v.ProducerEpoch, v.State = valueVersion, t.ID, t.Epoch, kmsg.TransactionState(t.Status)
	v.TimeoutMillis, v.LastUpdateTimestamp, v.StartTimestamp = int32(t.Timeout.Milliseconds()), t.UpdatedMs, t.StartMs
	v.PreviousProducerID, v.NextProducerID = t.PreviousID, t.NextID
	if t.NextID != None {
		v.NextProducerEpoch = 0
	}
	if t.EpochPerTransaction {
		v.ClientTransactionVersion = 2
	}
	if t.LastEpoch != None {
		v.UnknownTags.Set(lastEpochTag, binary.BigEndian.AppendUint16(nil, uint16(t.LastEpoch)))
	}
	for topic, partitions := range t.Partitions.ByTopic() {
		v.Topics = append(v.Topics, kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: partitions})
	}
	return key, v.AppendTo(nil)
}

// Decode reads a record.
func Decode(key, value []byte) (Record, error) {
	var k kmsg.TxnMetadataKey
	if err := k.ReadFrom(key); err != nil || k.Version != keyVersion {
		return Record{}, fmt.Errorf("a key of %d bytes is not that of a transaction", len(key))
	}
	r := Record{ID: k.TransactionalID}
	if value == nil {
		return r, nil
	}
	var v kmsg.TxnMetadataValue
	if err := v.ReadFrom(value); err != nil || v.Version < 0 || v.Version > valueVersion || v.State < 0 || Status(v.State) > CompleteAbort {
		return Record{}, fmt.Errorf("the state of transaction %.200q is in no format that this build knows", r.ID)
	}
	r.Transaction = &Transaction{
		Producer: Producer{v.ProducerID, v.ProducerEpoch}, LastEpoch: None, PreviousID: v.PreviousProducerID, NextID: v.NextProducerID,
		Status: Status(v.State), Timeout: time.Duration(v.TimeoutMillis) * time.Millisecond,
		StartMs: v.StartTimestamp, UpdatedMs: v.LastUpdateTimestamp, EpochPerTransaction: v.ClientTransactionVersion >= 2,
	}
	v.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == lastEpochTag && len(value) == 2 {
			r.Transaction.LastEpoch = int16(binary.BigEndian.Uint16(value))
		}
	})
	var partitions []metadata.TopicPartition
	for _, t := range v.Topics {
		for _, index := range t.Partitions {
			partitions = append(partitions, metadata.TopicPartition{Topic: t.Topic, Partition: index})
		}
	}
	r.Transaction.Partitions = metadata.PartitionSet{}.With(partitions...)
	return r, nil
}
