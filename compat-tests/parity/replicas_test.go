//go:build compat

package parity

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func elect(kind int8, topics ...kmsg.ElectLeadersRequestTopic) *kmsg.ElectLeadersRequest {
	return &kmsg.ElectLeadersRequest{ElectionType: kind, Topics: topics, TimeoutMillis: timeoutMillis}
}

// reassign moves one partition. Nil replicas cancel its move.
func reassign(name string, partition int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}}},
		},
	}
}

func TestElectLeaders(t *testing.T) {
	s := begin(t)
	a, b := s.topic("a", 2), s.topic("b", 1)
	type asked = kmsg.ElectLeadersRequestTopic
	for range s.versions(kmsg.ElectLeaders) {
		for _, kind := range []int8{0, 1} {
			s.listing().send(elect(kind))
			for _, topics := range [][]asked{
				{}, {{Topic: a.name}}, {{Topic: s.missing().name}},
				{{Topic: a.name, Partitions: []int32{1, 0}}, {Topic: b.name, Partitions: []int32{0}}},
				{{Topic: a.name, Partitions: []int32{0, 2, -1}}},
				{{Topic: a.name, Partitions: []int32{0, 0}}},
				{{Topic: a.name, Partitions: []int32{0}}, {Topic: a.name, Partitions: []int32{1}}},
				{{Topic: s.missing().name, Partitions: []int32{0}}, {Topic: "", Partitions: []int32{0}}, {Topic: "bad name", Partitions: []int32{0}}},
			} {
				s.send(elect(kind, topics...))
			}
		}
		for _, kind := range []int8{2, -1} {
			s.listing().send(elect(kind))
			s.send(elect(kind, asked{Topic: a.name, Partitions: []int32{0, 9}}))
		}
	}
	s.send(metadata(a.name, b.name))
}

func TestAlterPartitionReassignments(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	type request = kmsg.AlterPartitionAssignmentsRequest
	for range s.versions(kmsg.AlterPartitionAssignments) {
		for _, mayChangeFactor := range []bool{true, false} {
			if s.version(kmsg.AlterPartitionAssignments) == 0 && !mayChangeFactor {
				continue
			}
			send := func(req *request) {
				req.AllowReplicationFactorChange = mayChangeFactor
				s.send(req)
			}
			for _, replicas := range [][]int32{nil, {}, {1}, {2}, {-1}, {1, 1}, {1, 2}} {
				send(reassign(orders.name, 0, replicas))
			}
			for _, replicas := range [][]int32{nil, {1}, {2}} {
				send(reassign(orders.name, 2, replicas))
				send(reassign(orders.name, -1, replicas))
				for _, name := range []string{s.missing().name, "", "bad name"} {
					send(reassign(name, 0, replicas))
				}
			}
			for _, edit := range []func(*request){
				func(r *request) { r.Topics = nil },
				func(r *request) { r.Topics[0].Partitions = nil },
				func(r *request) { r.Topics = append(r.Topics, reassign(orders.name, 1, nil).Topics...) },
				func(r *request) {
					r.Topics[0].Partitions = append(r.Topics[0].Partitions, reassign(orders.name, 0, []int32{2}).Topics[0].Partitions...)
				},
			} {
				send(edited(reassign(orders.name, 0, []int32{1}), edit))
			}
		}
		s.send(metadata(orders.name))
	}
}

func TestListPartitionReassignments(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	s.send(reassign(orders.name, 0, []int32{1}))
	type asked = kmsg.ListPartitionReassignmentsRequestTopic
	for range s.versions(kmsg.ListPartitionReassignments) {
		for _, topics := range [][]asked{
			nil, {}, {{Topic: orders.name}}, {{Topic: orders.name, Partitions: []int32{0, 1, 1, 9, -1}}},
			{{Topic: s.missing().name, Partitions: []int32{0}}, {Topic: "bad name", Partitions: []int32{0}}},
		} {
			s.send(&kmsg.ListPartitionReassignmentsRequest{Topics: topics, TimeoutMillis: timeoutMillis})
		}
	}
}

// It never names broker 1, which Kafka would take out of service for every other scenario.
func TestUnregisterBroker(t *testing.T) {
	s := begin(t)
	for range s.versions(kmsg.UnregisterBroker) {
		for _, id := range []int32{0, 2, -1, math.MaxInt32} {
			s.send(&kmsg.UnregisterBrokerRequest{BrokerID: id})
		}
	}
	s.send(metadata())
}
