package handlers

import (
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// The rules of the APIs about topics and settings.

// metadataRule gives a denied topic the same answer whether or not it exists. Its handler creates a topic only if the
// caller may.
func metadataRule(c caller, req *kmsg.MetadataRequest) verdict {
	_, ids, valid := askedTopics(req)
	if !valid {
		return verdict{}
	}
	return amending(func(resp *kmsg.MetadataResponse) {
		c.narrow(&resp.AuthorizedOperations, acl.Cluster, acl.ClusterName)
		if asksForEveryTopic(req) {
			resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.MetadataResponseTopic) bool { return !c.sees(*t.Topic) })
		}
		for i, t := range resp.Topics {
			if t.Topic == nil { // an unknown id
				continue
			}
			answer := &resp.Topics[i]
			switch err := c.need(acl.Describe, acl.Topic, *t.Topic); {
			case err != nil:
				*answer = kmsg.NewMetadataResponseTopic()
				if answer.ErrorCode = errcode.Of(err); len(ids) > 0 {
					answer.TopicID = t.TopicID
				} else {
					answer.Topic = t.Topic
				}
			case t.ErrorCode == kerr.TopicAuthorizationFailed.Code:
				answer.AuthorizedOperations = math.MinInt32
			default:
				c.narrow(&answer.AuthorizedOperations, acl.Topic, *t.Topic)
			}
		}
	})
}

// creatable returns the missing topics that the caller may have created, and why it may not for those that it sees.
func (c caller) creatable(image *metadata.Image, names []string) (allowed []string, denied map[string]error) {
	denied = map[string]error{}
	for _, name := range names {
		if image.Topic(name) != nil || !c.sees(name) {
			continue
		}
		if err := c.needCreate(name); err != nil {
			denied[name] = err
		} else {
			allowed = append(allowed, name)
		}
	}
	return allowed, denied
}

// describeTopicPartitionsRule answers for the denied topics that are named. Its handler leaves them out before it cuts
// a page, so that no cursor names one.
func describeTopicPartitionsRule(c caller, req *kmsg.DescribeTopicPartitionsRequest) verdict {
	var refused []kmsg.DescribeTopicPartitionsResponseTopic
	names, from, valid := pagedNames(req)
	for _, name := range names {
		if valid && name >= from.Topic {
			if err := c.need(acl.Describe, acl.Topic, name); err != nil {
				refused = append(refused, pagedTopic(name, err))
			}
		}
	}
	return amending(func(resp *kmsg.DescribeTopicPartitionsResponse) {
		for i, t := range resp.Topics {
			c.narrow(&resp.Topics[i].AuthorizedOperations, acl.Topic, *t.Topic)
		}
		resp.Topics = append(resp.Topics, firstOfEach(refused, func(t kmsg.DescribeTopicPartitionsResponseTopic) string { return *t.Topic })...)
	})
}

// createTopicsRule shows a new topic's settings only to a caller who may describe them.
func createTopicsRule(c caller, req *kmsg.CreateTopicsRequest) verdict {
	check := unlessRepeated(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic },
		func(t kmsg.CreateTopicsRequestTopic) error { return c.needCreate(t.Topic) })
	refused := sift(&req.Topics, check, func(t kmsg.CreateTopicsRequestTopic, err error) kmsg.CreateTopicsResponseTopic {
		return bareTopic(t.Topic, err)
	})
	return amending(func(resp *kmsg.CreateTopicsResponse) {
		for i, t := range resp.Topics {
			if t.ErrorCode == 0 && !c.may(acl.DescribeConfigs, acl.Topic, t.Topic) {
				resp.Topics[i] = bareTopic(t.Topic, nil)
				resp.Topics[i].TopicID, resp.Topics[i].ConfigErrorCode = t.TopicID, kerr.TopicAuthorizationFailed.Code
			}
		}
		resp.Topics = append(resp.Topics, firstOfEach(refused, func(t kmsg.CreateTopicsResponseTopic) string { return t.Topic })...)
	})
}

// needDelete comes after the look-up of a topic, whose outcome it takes and returns. It keeps from the caller the name
// that belongs to an id, and whether a name exists, unless it may see that topic.
func (c caller) needDelete(ref topicRef, t *metadata.Topic, err error) (*metadata.Topic, error) {
	if c.may(acl.Delete, acl.Cluster, acl.ClusterName) {
		return t, err
	}
	if ref.named && (t != nil || errors.Is(err, kerr.UnknownTopicOrPartition)) {
		if denied := c.need(acl.Describe, acl.Topic, ref.name); denied != nil {
			return nil, denied
		}
	}
	if t == nil {
		return nil, err
	}
	switch denied := c.need(acl.Delete, acl.Topic, t.Name); {
	case denied == nil:
		return t, err
	case ref.named || !c.sees(t.Name):
		return nil, denied
	default:
		return t, denied
	}
}

func createPartitionsRule(c caller, req *kmsg.CreatePartitionsRequest) verdict {
	check := unlessRepeated(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic },
		func(t kmsg.CreatePartitionsRequestTopic) error { return c.need(acl.Alter, acl.Topic, t.Topic) })
	refused := sift(&req.Topics, check, func(t kmsg.CreatePartitionsRequestTopic, err error) kmsg.CreatePartitionsResponseTopic {
		return kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return amending(func(resp *kmsg.CreatePartitionsResponse) {
		resp.Topics = append(resp.Topics, firstOfEach(refused, func(t kmsg.CreatePartitionsResponseTopic) string { return t.Topic })...)
	})
}

// needConfigs takes the settings of anything but a topic or a group as the cluster's.
func (c caller) needConfigs(op acl.Operation, r resourceKey) error {
	switch r.kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.need(op, acl.Topic, r.name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.need(op, acl.Group, r.name)
	}
	return c.needCluster(op)
}

func describeConfigsRule(c caller, req *kmsg.DescribeConfigsRequest) verdict {
	refused := sift(&req.Resources, func(r kmsg.DescribeConfigsRequestResource) error {
		return c.needConfigs(acl.DescribeConfigs, resourceKey{r.ResourceType, r.ResourceName})
	}, func(r kmsg.DescribeConfigsRequestResource, err error) kmsg.DescribeConfigsResponseResource {
		return kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return amending(func(resp *kmsg.DescribeConfigsResponse) { resp.Resources = append(resp.Resources, refused...) })
}

func siftAltered[T any](c caller, resources *[]T, key func(T) resourceKey) []kmsg.AlterConfigsResponseResource {
	check := unlessRepeated(*resources, key, func(r T) error { return c.needConfigs(acl.AlterConfigs, key(r)) })
	return sift(resources, check, func(r T, err error) kmsg.AlterConfigsResponseResource {
		return kmsg.AlterConfigsResponseResource{ResourceType: key(r).kind, ResourceName: key(r).name, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
}

func alterConfigsRule(c caller, req *kmsg.AlterConfigsRequest) verdict {
	refused := siftAltered(c, &req.Resources, func(r kmsg.AlterConfigsRequestResource) resourceKey {
		return resourceKey{r.ResourceType, r.ResourceName}
	})
	return amending(func(resp *kmsg.AlterConfigsResponse) { resp.Resources = append(resp.Resources, refused...) })
}

func incrementalAlterConfigsRule(c caller, req *kmsg.IncrementalAlterConfigsRequest) verdict {
	refused := siftAltered(c, &req.Resources, func(r alteredResource) resourceKey { return resourceKey{r.ResourceType, r.ResourceName} })
	return amending(func(resp *kmsg.IncrementalAlterConfigsResponse) {
		for _, r := range refused {
			resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource(r))
		}
	})
}
