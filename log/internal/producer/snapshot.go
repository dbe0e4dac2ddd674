package producer

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// SnapshotSuffix ends the name of a snapshot, which is the first offset that it does not cover.
const SnapshotSuffix = ".snapshot"

// A snapshot is a header and its entries, big-endian. Kafka writes one entry for each producer, and so forgets four
// of the five batches that may be retried. This writes one for each batch, oldest first: Kafka, where a later entry
// replaces an earlier one, reads the state that it would have written.
type (
	snapshotHeader struct {
		Version int16
		CRC     uint32 // CRC-32C of all that follows
		Entries int32
	}
	snapshotEntry struct {
		ProducerID       int64
		Epoch            int16
		LastSequence     int32
		LastOffset       int64
		OffsetDelta      int32
		Timestamp        int64
		CoordinatorEpoch int32
		TransactionStart int64
	}
)

const (
	snapshotVersion       = 1
	crcStart, crcEnd      = 2, 6
	headerSize, entrySize = 10, 46
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// EncodeSnapshot returns the content of a .snapshot file. It has no room for Notes.
func EncodeSnapshot(states []State) []byte {
	entries := make([]snapshotEntry, 0, len(states))
	var batches []Stored
	for _, state := range states {
		batches = append(append(batches[:0], state.overtaken()...), state.batches[:state.count]...)
		if _, last := state.Last(); len(batches) == 0 {
			batches = append(batches, last)
		}
		for _, stored := range batches {
			entries = append(entries, snapshotEntry{
				ProducerID: state.ID, Epoch: state.epoch, LastSequence: stored.LastSequence, LastOffset: stored.LastOffset,
				OffsetDelta: stored.OffsetDelta, Timestamp: stored.Timestamp,
				CoordinatorEpoch: state.CoordinatorEpoch, TransactionStart: state.TransactionStart,
			})
		}
	}
	// Append fails only for types without a fixed size.
	data, _ := binary.Append(nil, binary.BigEndian, snapshotHeader{Version: snapshotVersion, Entries: int32(len(entries))})
	data, _ = binary.Append(data, binary.BigEndian, entries)
	binary.BigEndian.PutUint32(data[crcStart:], crc32.Checksum(data[crcEnd:], castagnoli))
	return data
}

// DecodeSnapshot undoes EncodeSnapshot.
func DecodeSnapshot(data []byte) ([]State, error) {
	var header snapshotHeader
	if _, err := binary.Decode(data, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	if header.Version != snapshotVersion || header.CRC != crc32.Checksum(data[crcEnd:], castagnoli) ||
		int(header.Entries)*entrySize != len(data)-headerSize {
		return nil, errors.New("its version, size or CRC is wrong")
	}
	entries := make([]snapshotEntry, header.Entries)
	if _, err := binary.Decode(data[headerSize:], binary.BigEndian, entries); err != nil {
		return nil, err
	}
	var states []State
	for i, e := range entries {
		if i == 0 || e.ProducerID != entries[i-1].ProducerID {
			states = append(states, *newState(e.ProducerID, 0))
		}
		state := &states[len(states)-1]
		if e.LastOffset != None {
			// Only overtaken batches are written before the last five, so each that is pushed out is kept.
			state.apply(event{epoch: e.Epoch, keepBelow: e.LastOffset, Stored: Stored{
				LastOffset: e.LastOffset, Timestamp: e.Timestamp, LastSequence: e.LastSequence, OffsetDelta: e.OffsetDelta,
			}})
		}
		state.epoch, state.CoordinatorEpoch, state.TransactionStart = e.Epoch, e.CoordinatorEpoch, e.TransactionStart
	}
	return states, nil
}
