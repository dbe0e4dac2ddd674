//go:build compat

package parity

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// endlessMillis outlasts a connection's deadline, so a fetch that sits out its wait fails the test.
var endlessMillis = int32(2 * harness.Patience.Milliseconds())

func deleteRecords(t topic, offset int64, partitions ...int32) *kmsg.DeleteRecordsRequest {
	req := &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: t.name}}}
	for _, index := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: index, Offset: offset})
	}
	return req
}

func endOfEpoch(t topic, partition, epoch, current int32) *kmsg.OffsetForLeaderEpochRequest {
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, LeaderEpoch: epoch, CurrentLeaderEpoch: current}},
	}}}
}

// filled has six records in partition 0, whose times are not in order, one in partition 1 and none in partition 2.
func (s *scenario) filled(name string) topic {
	s.t.Helper()
	t := s.topic(name, 3)
	s.send(produce(t, 0, records("a", "b")))
	s.send(produce(t, 0, records("c", "d", "e").at(anHourAgo+100).with(1)))
	s.send(produce(t, 0, records("f").at(anHourAgo+50)))
	s.send(produce(t, 1, records("g")))
	return t
}

func TestFetch(t *testing.T) {
	s := begin(t)
	orders := s.filled("orders")
	type request = kmsg.FetchRequest
	for v := range s.versions(kmsg.Fetch) {
		for _, offset := range []int64{-1, 0, 1, 3, 6, 7} {
			s.send(fetch(orders, offset, 0, 1, 2))
		}
		s.send(fetch(orders, 0, 3, -1, 1))
		s.send(fetch(orders, 0))
		s.send(fetch(s.missing(), 0, 0))
		for _, limit := range []int32{0, 1, 77, 100, 200} {
			s.send(edited(fetch(orders, 0, 0, 1), func(r *request) { r.MaxBytes, r.IsolationLevel = limit, 1 }))
			s.send(edited(fetch(orders, 0, 2, 0, 1), func(r *request) { r.Topics[0].Partitions[1].PartitionMaxBytes = limit }))
		}
		for _, epoch := range []int32{-2, 0, 1} {
			s.send(edited(fetch(orders, 0, 0), func(r *request) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch }))
			for _, offset := range []int64{2, 9} {
				s.send(edited(fetch(orders, offset, 0), func(r *request) { r.Topics[0].Partitions[0].LastFetchedEpoch = epoch }))
			}
		}
		s.send(edited(fetch(orders, 0, 0, 1, 2, 3), func(r *request) { r.IsolationLevel, r.Rack = 1, "elsewhere" }))
		s.send(edited(fetch(orders, 6, 0, 1), func(r *request) { r.IsolationLevel = 1 }))
		s.send(edited(fetch(orders, 0, 0), func(r *request) { r.MinBytes, r.MaxWaitMillis = 1<<20, 5 }))
		s.send(edited(fetch(orders, 9, 0), func(r *request) { r.MinBytes, r.MaxWaitMillis = 1, endlessMillis }))
		s.send(edited(fetch(orders, 0, 0), func(r *request) {
			if r.ReplicaID = 7; v >= 15 { // no replica of this partition
				r.ReplicaState.ID = 7
			}
		}))
	}
}

func TestAWaitingFetchIsWoken(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	finish := s.as("reader").start(edited(fetch(orders, 0, 0), func(r *kmsg.FetchRequest) { r.MinBytes, r.MaxWaitMillis = 100, endlessMillis }))
	s.send(produce(orders, 0, records("too little")))
	s.send(produce(orders, 0, records("enough")))
	finish()
}

func TestFetchSessions(t *testing.T) {
	s := begin(t)
	in := func(session, epoch int32, req *kmsg.FetchRequest) *kmsg.FetchRequest {
		if req.SessionID, req.SessionEpoch = session, epoch; len(req.Topics[0].Partitions) == 0 {
			req.Topics = nil
		}
		return req
	}
	for v := range s.versions(kmsg.Fetch) {
		if v < 7 {
			continue
		}
		orders := s.topic(string('a'+rune(v)), 2)
		session := s.send(in(0, 0, fetch(orders, 0, 0, 1))).(*kmsg.FetchResponse).SessionID
		s.send(in(session, 1, fetch(orders, 0)))
		s.send(produce(orders, 1, records("a")))
		s.send(in(session, 2, fetch(orders, 0)))
		s.send(in(session, 3, fetch(orders, 1, 1)))
		s.send(in(session, 3, fetch(orders, 0)))
		s.send(in(session, 4, edited(fetch(orders, 0), func(r *kmsg.FetchRequest) {
			r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: orders.name, TopicID: orders.id, Partitions: []int32{1}}}
		})))
		s.send(produce(orders, 1, records("b")))
		s.send(in(session, 5, fetch(orders, 0, 5)))
		s.send(in(session, 6, fetch(s.missing(), 0, 0)))
		s.sendAt(map[bool]int16{true: 13, false: 12}[v < 13], in(session, 7, fetch(orders, 0)))
		s.send(in(session, -1, fetch(orders, 0, 0)))
		s.send(in(session, 8, fetch(orders, 0)))
		s.send(in(0, 1, fetch(orders, 0, 0)))
		s.send(in(0, 0, fetch(orders, 0)))
	}
}

func TestListOffsets(t *testing.T) {
	s := begin(t)
	orders := s.filled("orders")
	for range s.versions(kmsg.ListOffsets) {
		for _, timestamp := range []int64{-7, -6, -5, -4, -3, -2, -1, 0, anHourAgo + 1, anHourAgo + 50, anHourAgo + 120, anHourAgo + 121} {
			s.send(listOffsets(orders, timestamp, 0, 1, 2, 3))
		}
		s.send(listOffsets(orders, -1, 0, 0, 1, -1))
		s.send(edited(listOffsets(orders, -1, 0), func(r *kmsg.ListOffsetsRequest) { r.Topics = append(r.Topics, listOffsets(orders, -2, 1).Topics...) }))
		s.send(listOffsets(s.missing(), -1, 0))
		s.send(listOffsets(orders, -1))
		s.send(edited(listOffsets(orders, -1, 0), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = 1 }))
		for _, epoch := range []int32{-2, 0, 1} {
			s.send(edited(listOffsets(orders, -1, 0), func(r *kmsg.ListOffsetsRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch }))
		}
	}
}

func TestOffsetForLeaderEpoch(t *testing.T) {
	s := begin(t)
	orders := s.filled("orders")
	for range s.versions(kmsg.OffsetForLeaderEpoch) {
		for _, partition := range []int32{0, 2, 3} {
			for _, epochs := range [][2]int32{{-1, -1}, {0, -1}, {1, -1}, {0, 0}, {0, 1}, {0, -2}} {
				s.send(endOfEpoch(orders, partition, epochs[0], epochs[1]))
			}
		}
		s.send(endOfEpoch(s.missing(), 0, 0, -1))
	}
}

func TestDeleteRecords(t *testing.T) {
	s := begin(t)
	internal := s.offsetsTopic()
	for v := range s.versions(kmsg.DeleteRecords) {
		orders := s.filled(string('a' + rune(v)))
		for _, offset := range []int64{-2, 7, 0, 1, 3, 2, 5, -1, 6} {
			s.send(deleteRecords(orders, offset, 0, 2))
			s.send(fetch(orders, 2, 0))
			s.send(fetch(orders, 3, 0))
			s.send(endOfEpoch(orders, 0, 0, -1))
			for _, timestamp := range []int64{-4, -2, -1, 0} {
				s.send(listOffsets(orders, timestamp, 0))
			}
			if offset == 5 || offset == -1 || offset == 6 { // the latest record is at 4
				s.differing("deleted-records-are-not-found").send(listOffsets(orders, -3, 0))
			} else {
				s.send(listOffsets(orders, -3, 0))
			}
		}
		s.send(produce(orders, 0, records("after")))
		s.send(deleteRecords(orders, 0, 3, -1))
		s.send(edited(deleteRecords(orders, 1, 1), func(r *kmsg.DeleteRecordsRequest) {
			r.Topics = append(r.Topics, deleteRecords(orders, 0, 1, 2).Topics...)
		}))
		s.send(deleteRecords(orders, 0))
		s.send(deleteRecords(s.missing(), 0, 0))
		s.send(deleteRecords(internal, 0, 0, 99))
		for _, policy := range []string{"compact", "compact,delete", ""} {
			s.send(alter(orders.resource(), "cleanup.policy="+policy))
			s.send(deleteRecords(orders, -1, 0))
			s.send(deleteRecords(orders, 99, 0))
		}
	}
}
