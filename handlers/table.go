package handlers

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/wire"
)

// The limits on a request's frame. Decoding may take a hundred times its size, so only Produce may be large.
const (
	small   = 256 << 10 // a few strings
	large   = 1 << 20   // tens of thousands of partitions, or a group's assignment
	records = math.MaxInt32
)

// APIs is the table that dispatch, version checks, authorization and ApiVersions all come from.
func (h *Handlers) APIs() []wire.API {
	g := h.guard
	return []wire.API{
		bulky(pipelined(api(g, 0, 13, records, produceRule, h.produceWithinQuota), inspectProduce), wideProduce),
		bulky(api(g, 0, 18, large, fetchRule, h.fetchWithinQuota), wideFetch),
		api(g, 0, 11, large, listOffsetsRule, now(h.listOffsets)),
		bulky(api(g, 0, 13, large, metadataRule, now(h.metadata)), h.wideMetadata),
		api(g, 1, 10, large, offsetCommitRule, now(h.offsetCommit)),
		bulky(api(g, 1, 10, large, offsetFetchRule, now(h.offsetFetch)), wideOffsetFetch),
		api(g, 0, 6, large, findCoordinatorRule, now(h.findCoordinator)),
		api(g, 0, 9, large, joinGroupRule, later(h.joinGroup)),
		api(g, 0, 4, small, heartbeatRule, now(h.heartbeat)),
		api(g, 0, 5, large, leaveGroupRule, now(h.leaveGroup)),
		api(g, 0, 5, large, syncGroupRule, later(h.syncGroup)),
		api(g, 0, 1, large, consumerGroupHeartbeatRule, now(h.consumerGroupHeartbeat)),
		bulky(api(g, 0, 1, large, consumerGroupDescribeRule, now(h.consumerGroupDescribe)), always),
		bulky(api(g, 0, 6, large, describeGroupsRule, now(h.describeGroups)), always),
		bulky(api(g, 0, 5, small, listGroupsRule, now(h.listGroups)), always),
		api(g, 0, 3, large, deleteGroupsRule, now(h.deleteGroups)),
		api(g, 0, 0, large, offsetDeleteRule, now(h.offsetDelete)),
		beforeLogin(negotiating(api(g, 0, 5, small, anyone, now(h.apiVersions)))),
		beforeLogin(api(g, 0, 1, small, anyone, h.saslHandshake)),
		beforeLogin(api(g, 0, 2, small, anyone, h.saslAuthenticate)),
		bulky(api(g, 0, 0, large, onCluster(acl.Describe, refuseDescribeSCRAM), now(h.describeUserSCRAMCredentials)), always),
		api(g, 0, 0, large, onCluster(acl.Alter, refuseAlterSCRAM), now(h.alterUserSCRAMCredentials)),
		bulky(api(g, 0, 1, small, onCluster(acl.DescribeConfigs, refuseDescribeQuotas), now(h.describeClientQuotas)), always),
		api(g, 0, 1, large, onCluster(acl.AlterConfigs, refuseAlterQuotas), now(h.alterClientQuotas)),
		api(g, 0, 7, large, createTopicsRule, now(h.createTopics)),
		api(g, 0, 6, large, inHandler, now(h.deleteTopics)),
		api(g, 0, 5, small, initProducerIDRule, now(h.initProducerID)),
		api(g, 2, 4, large, offsetForLeaderEpochRule, now(h.offsetForLeaderEpoch)),
		api(g, 0, 5, large, addPartitionsToTxnRule, now(h.addPartitionsToTxn)),
		api(g, 0, 4, small, addOffsetsToTxnRule, now(h.addOffsetsToTxn)),
		api(g, 0, 5, small, endTxnRule, now(h.endTxn)),
		api(g, 1, 2, large, writeTxnMarkersRule, now(h.writeTxnMarkers)),
		api(g, 0, 6, large, txnOffsetCommitRule, now(h.txnOffsetCommit)),
		bulky(api(g, 0, 0, large, describeTransactionsRule, now(h.describeTransactions)), always),
		bulky(api(g, 0, 2, large, listTransactionsRule, now(h.listTransactions)), always),
		bulky(api(g, 1, 3, small, onCluster(acl.Describe, refuseDescribeACLs), now(h.describeACLs)), always),
		api(g, 1, 3, large, onCluster(acl.Alter, refuseCreateACLs), now(h.createACLs)),
		api(g, 1, 3, large, onCluster(acl.Alter, refuseDeleteACLs), now(h.deleteACLs)),
		api(g, 0, 2, large, deleteRecordsRule, now(h.deleteRecords)),
		bulky(api(g, 0, 4, large, describeConfigsRule, now(h.describeConfigs)), always),
		api(g, 0, 2, large, alterConfigsRule, now(h.alterConfigs)),
		bulky(api(g, 1, 5, large, onCluster(acl.Describe, refuseDescribeLogDirs), now(h.describeLogDirs)), always),
		api(g, 0, 3, large, createPartitionsRule, now(h.createPartitions)),
		api(g, 0, 1, large, incrementalAlterConfigsRule, now(h.incrementalAlterConfigs)),
		api(g, 0, 2, large, onCluster(acl.Alter, refuseElectLeaders), now(h.electLeaders)),
		api(g, 0, 1, large, onCluster(acl.Alter, refuseReassignments), now(h.alterPartitionReassignments)),
		bulky(api(g, 0, 0, large, onCluster(acl.Describe, refuseListReassignments), now(h.listPartitionReassignments)), always),
		api(g, 0, 0, small, onCluster(acl.Alter, refuseUnregisterBroker), now(h.unregisterBroker)),
		api(g, 0, 2, small, describeClusterRule, now(h.describeCluster)),
		bulky(api(g, 0, 0, large, describeProducersRule, now(h.describeProducers)), always),
		bulky(api(g, 0, 1, small, onCluster(acl.DescribeConfigs, refuseListConfigResources), now(h.listConfigResources)), always),
		api(g, 0, 0, large, describeTopicPartitionsRule, now(h.describeTopicPartitions)),
	}
}

type handler[R kmsg.Request, Answer any] = func(context.Context, *wire.Call, R) Answer

// api makes a row of the table. Its key is that of the handler's request.
func api[R kmsg.Request](g *guard, minVersion, maxVersion int16, maxBytes int, check rule[R], serve handler[R, wire.Reply]) wire.API {
	var request R
	serve = guarded(g, check, serve)
	return wire.API{
		Key: kmsg.Key(request.Key()), MinVersion: minVersion, MaxVersion: maxVersion, MaxBytes: maxBytes,
		Serve: func(ctx context.Context, call *wire.Call, req kmsg.Request) wire.Reply {
			return serve(ctx, call, req.(R))
		},
	}
}

func pipelined(row wire.API, inspect func(kmsg.Request, []byte) error) wire.API {
	row.Pipelined, row.Inspect = true, inspect
	return row
}

func beforeLogin(row wire.API) wire.API {
	row.BeforeLogin = true
	return row
}

// now runs a handler on the connection's goroutine.
func now[R kmsg.Request](serve handler[R, kmsg.Response]) handler[R, wire.Reply] {
	return func(ctx context.Context, call *wire.Call, req R) wire.Reply {
		return wire.Reply{Response: serve(ctx, call, req)}
	}
}

// later is for a handler that waits on other clients, so that the connection can notice its own client leave.
func later[R kmsg.Request](serve handler[R, kmsg.Response]) handler[R, wire.Reply] {
	return func(_ context.Context, call *wire.Call, req R) wire.Reply {
		return wire.Reply{Later: func(ctx context.Context) wire.Reply { return wire.Reply{Response: serve(ctx, call, req)} }}
	}
}
