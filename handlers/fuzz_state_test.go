package handlers_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
)

// stored lists the clients' batches, from each folder's start on. It reads the files, since a script may have set a
// quota on fetching.
func (r *fuzzRun) stored(starts map[string]int64) (all []string) {
	paths, _ := filepath.Glob(filepath.Join(r.broker.Dir, "*[0-9]", "*.log"))
	for _, path := range paths {
		folder := filepath.Base(filepath.Dir(path))
		if metadata.Internal(folder[:strings.LastIndexByte(folder, '-')]) {
			continue
		}
		if _, listed := starts[folder]; starts != nil && !listed {
			continue // its topic is deleted, and its files are about to be
		}
		data, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) { // segments are deleted in the background
			r.t.Fatal(err)
		}
		for b := range batch.All(data) {
			if !b.Control() && b.LastOffset() >= starts[folder] {
				all = append(all, fmt.Sprintf("%s at %d: %.20q", folder, b.BaseOffset(), valuesIn(r.t, b)))
			}
		}
	}
	return all
}

// lasting lists what a restart must keep, once the coordinators have loaded and finished what was decided.
func (r *fuzzRun) lasting() []string {
	var all []string
	note := func(kind string, list any) {
		for _, item := range reflect.ValueOf(list).Seq2() {
			all = append(all, fmt.Sprintf("%s %#v", kind, exactly(item)))
		}
	}
	ask := func(req kmsg.Request) kmsg.Response { return succeed(r.t, r.alice, req) }
	brokertest.Await(r.t, "", func() string {
		ending := &kmsg.ListTransactionsRequest{StateFilters: []string{"PrepareCommit", "PrepareAbort", "PrepareEpochFence"}}
		for _, txn := range ask(ending).(*kmsg.ListTransactionsResponse).TransactionStates {
			return asJSON(txn)
		}
		return ""
	})
	for _, txn := range ask(&kmsg.ListTransactionsRequest{}).(*kmsg.ListTransactionsResponse).TransactionStates {
		all = append(all, fmt.Sprintf("transaction %q", txn.TransactionalID))
	}
	for _, g := range ask(&kmsg.ListGroupsRequest{Version: 5}).(*kmsg.ListGroupsResponse).Groups {
		offsets := &kmsg.OffsetFetchRequest{Version: 7, Group: g.Group}
		note("offsets of "+g.Group, brokertest.Call[*kmsg.OffsetFetchResponse](r.alice, offsets).Topics)
	}
	configs := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker}}}
	starts := map[string]int64{}
	for _, t := range ask(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse).Topics {
		earliest := kmsg.ListOffsetsRequestTopic{Topic: *t.Topic}
		for _, p := range t.Partitions {
			earliest.Partitions = append(earliest.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.Partition, Timestamp: -2})
		}
		for _, p := range ask(&kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{earliest}}).(*kmsg.ListOffsetsResponse).Topics[0].Partitions {
			starts[fmt.Sprint(*t.Topic, "-", p.Partition)] = p.Offset
		}
		all = append(all, fmt.Sprint("topic ", *t.Topic, t.TopicID, len(t.Partitions)))
		configs.Resources = append(configs.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: *t.Topic})
	}
	for _, resource := range ask(&kmsg.ListConfigResourcesRequest{Version: 1, ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeGroupConfig)}}).(*kmsg.ListConfigResourcesResponse).ConfigResources {
		all = append(all, "settings of group "+resource.Name)
	}
	for _, resource := range ask(configs).(*kmsg.DescribeConfigsResponse).Resources {
		note("setting of "+resource.ResourceName, resource.Configs)
	}
	note("ACL", ask(fill[kmsg.DescribeACLsRequest](`{"Version": 3, %s}`, everyACL)).(*kmsg.DescribeACLsResponse).Resources)
	note("quota", ask(&kmsg.DescribeClientQuotasRequest{Version: 1}).(*kmsg.DescribeClientQuotasResponse).Entries)
	note("user", ask(&kmsg.DescribeUserSCRAMCredentialsRequest{}).(*kmsg.DescribeUserSCRAMCredentialsResponse).Results)
	return slices.Sorted(slices.Values(append(all, r.stored(starts)...)))
}

// exactly lists a message's values, where JSON would mend those that are not UTF-8.
func exactly(v reflect.Value) (values []any) {
	for _, f := range fieldsOf("", v) {
		if v := reflect.Indirect(f.Value); v.IsValid() && v.Kind() != reflect.Slice {
			values = append(values, v.Interface())
		}
	}
	return values
}
