//go:build compat

package parity

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func apiVersions(software string) *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{ClientSoftwareName: software, ClientSoftwareVersion: "1.0", NodeID: -1}
}

func TestApiVersions(t *testing.T) {
	s := begin(t)
	cluster := s.send(metadata()).(*kmsg.MetadataResponse).ClusterID
	for v := range s.versions(kmsg.ApiVersions) {
		answered := s.differing("missing-features", "older-versions", "old-message-formats")
		answered.send(apiVersions("parity"))
		if v >= 3 {
			s.as("odd").differing("any-software-name").send(apiVersions("not a name!"))
		}
		if v >= 5 {
			expecting := func(cluster *string, node int32) *kmsg.ApiVersionsRequest {
				return edited(apiVersions("parity"), func(r *kmsg.ApiVersionsRequest) { r.ClusterID, r.NodeID = cluster, node })
			}
			answered.send(expecting(cluster, 1))
			s.send(expecting(cluster, 2))
			s.send(expecting(cluster, -1))
			s.send(expecting(nil, 1))
			s.send(expecting(new("another"), 1))
		}
	}
}

func TestVersionsThatOnlyOneServes(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	older := s.differing("older-versions")
	older.sendAt(0, createTopics(newTopic(orders.name, 1, 1)))
	older.sendAt(0, deleteTopics(s.missing().name))
	older.sendAt(0, describeConfigs(orders.resource()))
	older.sendAt(1, commit(member{group: s.name("group"), generation: -1}, orders, 1, 0))
	oldest := s.differing("old-message-formats")
	oldest.sendAt(3, fetch(orders, 0, 0))
	oldest.sendAt(0, listOffsets(orders, -1, 0))
}

func TestDescribeCluster(t *testing.T) {
	s := begin(t)
	s.send(metadata()) // pairs the cluster ids
	for range s.versions(kmsg.DescribeCluster) {
		for endpoint := range int8(4) {
			for _, include := range []bool{false, true} {
				s.send(&kmsg.DescribeClusterRequest{EndpointType: endpoint, IncludeClusterAuthorizedOperations: include, IncludeFencedBrokers: include})
			}
		}
	}
}

func TestDescribeLogDirs(t *testing.T) {
	s := begin(t)
	a, b := s.topic("a", 3), s.topic("b", 1)
	s.send(produce(a, 1, records("x", "y")))
	type asked = kmsg.DescribeLogDirsRequestTopic
	for range s.versions(kmsg.DescribeLogDirs) {
		s.listing().send(&kmsg.DescribeLogDirsRequest{})
		for _, topics := range [][]asked{
			{}, {{Topic: a.name}}, {{Topic: s.missing().name, Partitions: []int32{0}}},
			{{Topic: a.name, Partitions: []int32{1, 2, 1, 9, -1}}, {Topic: b.name, Partitions: []int32{0}}},
		} {
			s.send(&kmsg.DescribeLogDirsRequest{Topics: topics})
		}
	}
}

func TestFindCoordinator(t *testing.T) {
	s := begin(t)
	find := func(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
	}
	for v := range s.versions(kmsg.FindCoordinator) {
		s.send(find(0, "a", "b", "a"))
		s.send(find(0, ""))
		s.send(&kmsg.FindCoordinatorRequest{})
		if v >= 1 {
			s.send(find(1, "a", "b", "a"))
			s.send(find(1, ""))
			s.send(find(2, "not a share key"))
			s.send(find(9, "a"))
		}
	}
}
