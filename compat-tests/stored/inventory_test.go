//go:build compat

package stored

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// inventory lists what clients can see of a site, but for leaders and addresses, which a restart changes. The samples
// hold these lines, so their form is fixed too.
type inventory struct {
	*site
	lines []string
}

func (s *site) inventory() []string {
	inv := &inventory{site: s}
	topics := inv.topics()
	inv.records(topics)
	inv.settings(topics)
	inv.transactions()
	inv.groups()
	inv.access()
	return slices.Sorted(slices.Values(inv.lines))
}

func (inv *inventory) note(format string, args ...any) {
	inv.lines = append(inv.lines, fmt.Sprintf(format, args...))
}

func quoted(data []byte) string {
	if data == nil {
		return "null"
	}
	return fmt.Sprintf("%+q", data)
}

func optional(text *string) string {
	if text == nil {
		return "null"
	}
	return quoted([]byte(*text))
}

func spelled(set kadm.TopicsSet) (text string) {
	for _, t := range set.Sorted() {
		text += fmt.Sprint(t.Topic, t.Partitions)
	}
	return text
}

// topics returns the names of those that clients write to.
func (inv *inventory) topics() (names []string) {
	metadata, err := inv.admin.Metadata(harness.Context(inv.t))
	must(inv.t, err, metadata.Topics.Error())
	inv.note("cluster %s", metadata.Cluster)
	for name, topic := range metadata.Topics {
		var replicas []string
		for _, p := range topic.Partitions.Sorted() {
			replicas = append(replicas, strings.Trim(fmt.Sprint(p.Replicas), "[]"))
		}
		inv.note("topic %s id=%x replicas=%s", name, topic.ID[:], strings.Join(replicas, ","))
		if !topic.IsInternal {
			names = append(names, name)
		}
	}
	return names
}

func (inv *inventory) records(topics []string) {
	ctx := harness.Context(inv.t)
	starts, startErr := inv.admin.ListStartOffsets(ctx, topics...)
	stables, stableErr := inv.admin.ListCommittedOffsets(ctx, topics...)
	ends, endErr := inv.admin.ListEndOffsets(ctx, topics...)
	must(inv.t, startErr, stableErr, endErr, starts.Error(), stables.Error(), ends.Error())
	written := kadm.TopicsSet{}
	ends.Each(func(end kadm.ListedOffset) {
		if topic, p := end.Topic, end.Partition; end.Offset > 0 {
			written.Add(topic, p)
			inv.note("partition %s-%d start=%d stable=%d end=%d", topic, p, starts[topic][p].Offset, stables[topic][p].Offset, end.Offset)
		}
	})
	place := func(r *kgo.Record) string { return fmt.Sprintf("%s-%d@%03d", r.Topic, r.Partition, r.Offset) }
	committed, times := map[string]bool{}, map[int64]bool{}
	for _, r := range inv.read(stables, kgo.ReadCommitted()) {
		committed[place(r)] = true
	}
	for _, r := range inv.read(ends, kgo.ReadUncommitted()) {
		var headers []string
		for _, h := range r.Headers {
			headers = append(headers, h.Key+"="+quoted(h.Value))
		}
		inv.note("record %s epoch=%d time=%d/%d codec=%d producer=%d/%d transactional=%t marker=%t committed=%t key=%s value=%s headers=%s",
			place(r), r.LeaderEpoch, r.Timestamp.UnixMilli(), r.Attrs.TimestampType(), r.Attrs.CompressionType(), r.ProducerID, r.ProducerEpoch,
			r.Attrs.IsTransactional(), r.Attrs.IsControl(), committed[place(r)], quoted(r.Key), quoted(r.Value), headers)
		if r.Topic == "segments" {
			times[r.Timestamp.UnixMilli()] = true
		}
	}
	for ms := range times {
		found, err := inv.admin.ListOffsetsAfterMilli(ctx, ms, "segments")
		must(inv.t, err, found.Error())
		inv.note("time %d is at segments-0@%03d", ms, found["segments"][0].Offset)
	}
	producers, err := inv.admin.DescribeProducers(ctx, written)
	must(inv.t, err)
	producers.EachPartition(func(p kadm.DescribedProducersPartition) { must(inv.t, p.Err) })
	producers.EachProducer(func(p kadm.DescribedProducer) {
		inv.note("producer %d/%d in %s-%d sequence=%d time=%d open=%d", p.ProducerID, p.ProducerEpoch, p.Topic, p.Partition, p.LastSequence, p.LastTimestamp, p.CurrentTxnStartOffset)
	})
}

// read returns the records and markers from each partition's start up to an offset.
func (s *site) read(ends kadm.ListedOffsets, isolation kgo.IsolationLevel) (records []*kgo.Record) {
	from, unread := map[string]map[int32]kgo.Offset{}, 0
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			starts := map[int32]kgo.Offset{end.Partition: kgo.NewOffset().AtStart()}
			maps.Copy(starts, from[end.Topic])
			from[end.Topic], unread = starts, unread+1
		}
	})
	consumer := s.Client(s.t, kgo.ConsumePartitions(from), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(), kgo.FetchMaxWait(shortWait))
	defer consumer.Close()
	for ctx := harness.Context(s.t); unread > 0; {
		fetches := consumer.PollFetches(ctx)
		must(s.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if records = append(records, r); r.Offset+1 == ends[r.Topic][r.Partition].Offset {
				unread--
			}
		}
	}
	return records
}

// settings leaves out defaults and the command line, which are not stored.
func (inv *inventory) settings(topics []string) {
	req := kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "modern"},
	}}
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	resp, err := req.RequestWith(harness.Context(inv.t), inv.client)
	must(inv.t, err)
	for _, r := range resp.Resources {
		must(inv.t, kerr.ErrorForCode(r.ErrorCode))
		for _, c := range r.Configs {
			inherited := r.ResourceType == kmsg.ConfigResourceTypeTopic && c.Source != kmsg.ConfigSourceDynamicTopicConfig
			if !inherited && c.Source != kmsg.ConfigSourceDefaultConfig && c.Source != kmsg.ConfigSourceStaticBrokerConfig {
				inv.note("setting of %s %s=%s source=%d", r.ResourceName, c.Name, optional(c.Value), c.Source)
			}
		}
	}
}

func (inv *inventory) transactions() {
	all, err := inv.admin.DescribeTransactions(harness.Context(inv.t))
	must(inv.t, err)
	for id, t := range all {
		must(inv.t, t.Err)
		inv.note("transaction %s %s producer=%d/%d timeout=%d start=%d partitions=%s", id, t.State, t.ProducerID, t.ProducerEpoch, t.TimeoutMillis, t.StartTimestamp, spelled(t.Topics))
	}
}

func (inv *inventory) groups() {
	ctx := harness.Context(inv.t)
	all, err := inv.admin.ListGroups(ctx)
	must(inv.t, err)
	for name, listed := range all {
		inv.note("group %s type=%s protocol=%q %s", name, listed.GroupType, listed.ProtocolType, listed.State)
		offsets, err := inv.admin.FetchOffsets(ctx, name)
		must(inv.t, err, offsets.Error())
		offsets.Each(func(o kadm.OffsetResponse) {
			inv.note("offset of %s %s-%d@%03d epoch=%d metadata=%+q", name, o.Topic, o.Partition, o.At, o.LeaderEpoch, o.Metadata)
		})
		if listed.GroupType == "consumer" {
			described, err := inv.admin.DescribeConsumerGroups(ctx, name)
			must(inv.t, err, described.Error())
			for _, m := range described[name].Members {
				inv.note("member of %s %s instance=%s client=%s host=%s epoch=%d assignor=%s topics=%s holds=%s target=%s", name, m.MemberID, optional(m.InstanceID),
					m.ClientID, m.ClientHost, m.MemberEpoch, described[name].AssignorName, m.SubscribedTopics, spelled(m.Assignment), spelled(m.TargetAssignment))
			}
			continue
		}
		described, err := inv.admin.DescribeGroups(ctx, name)
		must(inv.t, err, described.Error())
		for _, m := range described[name].Members {
			inv.note("member of %s %s instance=%s client=%s host=%s assignor=%s topics=%s holds=%s", name, m.MemberID, optional(m.InstanceID),
				m.ClientID, m.ClientHost, described[name].Protocol, described[name].JoinTopics(), spelled(described.AssignedPartitions()))
		}
	}
}

func (inv *inventory) access() {
	ctx := harness.Context(inv.t)
	everyACL := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	acls, err := everyACL.RequestWith(ctx, inv.client)
	must(inv.t, err)
	for _, r := range acls.Resources {
		for _, a := range r.ACLs {
			inv.note("acl %v %s from %s %v %v %v %s", a.PermissionType, a.Principal, a.Host, a.Operation, r.ResourcePatternType, r.ResourceType, r.ResourceName)
		}
	}
	users, err := inv.admin.DescribeUserSCRAMs(ctx)
	must(inv.t, err, users.Error())
	for name, user := range users {
		for _, c := range user.CredInfos {
			inv.note("user %+q %v iterations=%d", name, c.Mechanism, c.Iterations)
		}
	}
	quotas, err := inv.admin.DescribeClientQuotas(ctx, false, nil)
	must(inv.t, err)
	for _, q := range quotas {
		var entity []string
		for _, part := range q.Entity {
			entity = append(entity, part.Type+"="+optional(part.Name))
		}
		slices.Sort(entity)
		for _, v := range q.Values {
			inv.note("quota of %s %s=%v", entity, v.Key, v.Value)
		}
	}
}
