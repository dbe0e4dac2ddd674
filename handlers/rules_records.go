package handlers

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/handlers/internal/fetchsession"
	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/replica"
)

// The rules of the APIs that read and write partitions.

func produceRule(c caller, req *kmsg.ProduceRequest) verdict {
	var whole, first error
	if slices.ContainsFunc(req.Topics, hasTransactionalBatch) {
		if whole = errNoTransactionalID; req.TransactionID != nil {
			whole = c.need(acl.Write, acl.TransactionalID, *req.TransactionID)
		}
	}
	refused := sift(&req.Topics, func(t kmsg.ProduceRequestTopic) error {
		if whole != nil {
			return whole
		}
		return c.needTopic(acl.Write, req.Version >= 13, t.Topic, t.TopicID)
	}, func(t kmsg.ProduceRequestTopic, err error) kmsg.ProduceResponseTopic {
		answer := kmsg.NewProduceResponseTopicPartition()
		refuseBatch(&answer, req.Version, err)
		topic := kmsg.ProduceResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			answer.Partition = p.Partition
			topic.Partitions = append(topic.Partitions, answer)
		}
		first = cmp.Or(first, err)
		return topic
	})
	switch {
	case len(refused) == 0:
		return verdict{}
	case req.Acks == acksNone:
		return verdict{hangup: fmt.Errorf("a Produce with acks=0 was refused: %w", first)}
	}
	return amending(func(resp *kmsg.ProduceResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func hasTransactionalBatch(t kmsg.ProduceRequestTopic) bool {
	return slices.ContainsFunc(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) bool { return transactional(p.Records) })
}

// fetchRule keeps a false follower from the followers' sessions, and from nudging them. A consumer's request need not
// name the partitions of its session, so those are checked as they are read, by readable.
func fetchRule(c caller, req *kmsg.FetchRequest) verdict {
	if fetchingRun(req).ID < 0 || c.needCluster(acl.ClusterAction) == nil {
		return verdict{}
	}
	return refusing(req, func(resp *kmsg.FetchResponse) {
		if req.SessionEpoch > 0 { // it starts over, and is then told of each partition
			resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
			return
		}
		for _, t := range req.Topics {
			topic := kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
			for _, p := range t.Partitions {
				result := fetchsession.Result{Key: fetchsession.Key{Partition: p.Partition}, Err: kerr.TopicAuthorizationFailed}
				topic.Partitions = append(topic.Partitions, fetching{}.partition(result, req.Version))
			}
			resp.Topics = append(resp.Topics, topic)
		}
	})
}

// readable finds only what the caller may read at that moment, which may be long after its request.
func (c caller) readable(find fetchsession.Find, byID bool) fetchsession.Find {
	return func(key fetchsession.Key) (*replica.Partition, error) {
		now := caller{c.Client, c.guard, c.guard.rights()}
		if err := now.needTopic(acl.Read, byID, key.Topic, key.TopicID); err != nil {
			return nil, err
		}
		return find(key)
	}
}

func listOffsetsRule(c caller, req *kmsg.ListOffsetsRequest) verdict {
	refused := sift(&req.Topics, func(t kmsg.ListOffsetsRequestTopic) error { return c.need(acl.Describe, acl.Topic, t.Topic) },
		func(t kmsg.ListOffsetsRequestTopic, err error) kmsg.ListOffsetsResponseTopic {
			topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions,
					kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err), Offset: -1, Timestamp: -1, LeaderEpoch: -1})
			}
			return topic
		})
	return amending(func(resp *kmsg.ListOffsetsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func offsetForLeaderEpochRule(c caller, req *kmsg.OffsetForLeaderEpochRequest) verdict {
	if c.may(acl.ClusterAction, acl.Cluster, acl.ClusterName) {
		return verdict{}
	}
	refused := sift(&req.Topics, func(t kmsg.OffsetForLeaderEpochRequestTopic) error { return c.need(acl.Describe, acl.Topic, t.Topic) },
		func(t kmsg.OffsetForLeaderEpochRequestTopic, err error) kmsg.OffsetForLeaderEpochResponseTopic {
			topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions,
					kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err), LeaderEpoch: -1, EndOffset: -1})
			}
			return topic
		})
	return amending(func(resp *kmsg.OffsetForLeaderEpochResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func deleteRecordsRule(c caller, req *kmsg.DeleteRecordsRequest) verdict {
	refused := sift(&req.Topics, func(t kmsg.DeleteRecordsRequestTopic) error { return c.need(acl.Delete, acl.Topic, t.Topic) },
		func(t kmsg.DeleteRecordsRequestTopic, err error) kmsg.DeleteRecordsResponseTopic {
			topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err), LowWatermark: -1})
			}
			return topic
		})
	return amending(func(resp *kmsg.DeleteRecordsResponse) { resp.Topics = append(resp.Topics, refused...) })
}

func describeProducersRule(c caller, req *kmsg.DescribeProducersRequest) verdict {
	refused := sift(&req.Topics, func(t kmsg.DescribeProducersRequestTopic) error {
		return cmp.Or(checkNameBriefly(t.Topic), c.need(acl.Read, acl.Topic, t.Topic))
	}, func(t kmsg.DescribeProducersRequestTopic, err error) kmsg.DescribeProducersResponseTopic {
		topic, message := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}, errcode.Message(err)
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: message})
		}
		return topic
	})
	return amending(func(resp *kmsg.DescribeProducersResponse) { resp.Topics = append(resp.Topics, refused...) })
}
