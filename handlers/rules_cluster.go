package handlers

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth/acl"
)

// describeClusterRule refuses nobody: the brokers' addresses are in every Metadata answer too.
func describeClusterRule(c caller, _ *kmsg.DescribeClusterRequest) verdict {
	return amending(func(resp *kmsg.DescribeClusterResponse) {
		c.narrow(&resp.ClusterAuthorizedOperations, acl.Cluster, acl.ClusterName)
	})
}

// How the APIs that need a right on the cluster are refused. The table says which right.

func refuseDescribeACLs(_ *kmsg.DescribeACLsRequest, resp *kmsg.DescribeACLsResponse, code int16, message *string) {
	resp.ErrorCode, resp.ErrorMessage = code, message
}

func refuseCreateACLs(req *kmsg.CreateACLsRequest, resp *kmsg.CreateACLsResponse, code int16, message *string) {
	for range req.Creations {
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: code, ErrorMessage: message})
	}
}

func refuseDeleteACLs(req *kmsg.DeleteACLsRequest, resp *kmsg.DeleteACLsResponse, code int16, message *string) {
	for range req.Filters {
		resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: code, ErrorMessage: message})
	}
}

func refuseDescribeSCRAM(req *kmsg.DescribeUserSCRAMCredentialsRequest, resp *kmsg.DescribeUserSCRAMCredentialsResponse, code int16, message *string) {
	resp.ErrorCode, resp.ErrorMessage = code, message
	for range req.Users {
		resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: code, ErrorMessage: message})
	}
}

func refuseAlterSCRAM(req *kmsg.AlterUserSCRAMCredentialsRequest, resp *kmsg.AlterUserSCRAMCredentialsResponse, code int16, message *string) {
	users := each(req.Deletions, func(d kmsg.AlterUserSCRAMCredentialsRequestDeletion) string { return d.Name })
	for _, upsertion := range req.Upsertions {
		users = append(users, upsertion.Name)
	}
	for user := range distinct(users, func(user string) string { return user }) {
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code, ErrorMessage: message})
	}
}

func refuseDescribeQuotas(_ *kmsg.DescribeClientQuotasRequest, resp *kmsg.DescribeClientQuotasResponse, code int16, message *string) {
	resp.ErrorCode, resp.ErrorMessage = code, message
}

func refuseAlterQuotas(req *kmsg.AlterClientQuotasRequest, resp *kmsg.AlterClientQuotasResponse, code int16, message *string) {
	for _, entry := range req.Entries {
		answer := kmsg.AlterClientQuotasResponseEntry{ErrorCode: code, ErrorMessage: message}
		for _, part := range entry.Entity {
			answer.Entity = append(answer.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		resp.Entries = append(resp.Entries, answer)
	}
}

func refuseDescribeLogDirs(_ *kmsg.DescribeLogDirsRequest, resp *kmsg.DescribeLogDirsResponse, code int16, _ *string) {
	resp.ErrorCode = code
}

func refuseListConfigResources(_ *kmsg.ListConfigResourcesRequest, resp *kmsg.ListConfigResourcesResponse, code int16, _ *string) {
	resp.ErrorCode = code
}

func refuseUnregisterBroker(_ *kmsg.UnregisterBrokerRequest, resp *kmsg.UnregisterBrokerResponse, code int16, message *string) {
	resp.ErrorCode, resp.ErrorMessage = code, message
}

func refuseElectLeaders(req *kmsg.ElectLeadersRequest, resp *kmsg.ElectLeadersResponse, code int16, message *string) {
	resp.ErrorCode = code
	for _, t := range req.Topics {
		topic := kmsg.ElectLeadersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func refuseReassignments(req *kmsg.AlterPartitionAssignmentsRequest, resp *kmsg.AlterPartitionAssignmentsResponse, code int16, message *string) {
	resp.ErrorCode, resp.ErrorMessage = code, message
	for _, t := range req.Topics {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, ErrorMessage: message})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func refuseListReassignments(req *kmsg.ListPartitionReassignmentsRequest, resp *kmsg.ListPartitionReassignmentsResponse, code int16, message *string) {
	resp.ErrorCode, resp.ErrorMessage = code, message
	for _, t := range req.Topics {
		topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{Partition: index})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
