package handlers

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// The limits on a request's frame. Decoding may take a hundred times its size, so only Produce may be large.
const (
	small   = 256 << 10 // a few strings
	large   = 1 << 20   // tens of thousands of partitions, or a group's assignment
	records = math.MaxInt32
)

// APIs is the table that dispatch, version checks and ApiVersions all come from.
func (h *Handlers) APIs() []wire.API {
	return []wire.API{
		pipelined(api(0, 13, records, h.produceWithinQuota), inspectProduce),
		api(0, 18, large, h.fetchWithinQuota),
		api(0, 11, large, now(h.listOffsets)),
		api(0, 13, large, now(h.metadata)),
		api(1, 10, large, now(h.offsetCommit)),
		api(1, 10, large, now(h.offsetFetch)),
		api(0, 6, large, now(h.findCoordinator)),
		api(0, 9, large, later(h.joinGroup)),
		api(0, 4, small, now(h.heartbeat)),
		api(0, 5, large, now(h.leaveGroup)),
		api(0, 5, large, later(h.syncGroup)),
		api(0, 1, large, now(h.consumerGroupHeartbeat)),
		api(0, 1, large, now(h.consumerGroupDescribe)),
		api(0, 6, large, now(h.describeGroups)),
		api(0, 5, small, now(h.listGroups)),
		api(0, 3, large, now(h.deleteGroups)),
		api(0, 0, large, now(h.offsetDelete)),
		beforeLogin(negotiating(api(0, 5, small, now(h.apiVersions)))),
		beforeLogin(api(0, 1, small, h.saslHandshake)),
		beforeLogin(api(0, 2, small, h.saslAuthenticate)),
		api(0, 0, large, now(h.describeUserSCRAMCredentials)),
		api(0, 0, large, now(h.alterUserSCRAMCredentials)),
		api(0, 1, small, now(h.describeClientQuotas)),
		api(0, 1, large, now(h.alterClientQuotas)),
		api(0, 7, large, now(h.createTopics)),
		api(0, 6, large, now(h.deleteTopics)),
		api(0, 5, small, now(h.initProducerID)),
		api(2, 4, large, now(h.offsetForLeaderEpoch)),
		api(0, 5, large, now(h.addPartitionsToTxn)),
		api(0, 4, small, now(h.addOffsetsToTxn)),
		api(0, 5, small, now(h.endTxn)),
		api(1, 2, large, now(h.writeTxnMarkers)),
		api(0, 6, large, now(h.txnOffsetCommit)),
		api(0, 0, large, now(h.describeTransactions)),
		api(0, 2, large, now(h.listTransactions)),
		api(1, 3, small, now(h.describeACLs)),
		api(1, 3, large, now(h.createACLs)),
		api(1, 3, large, now(h.deleteACLs)),
		api(0, 2, large, now(h.deleteRecords)),
		api(0, 4, large, now(h.describeConfigs)),
		api(0, 2, large, now(h.alterConfigs)),
		api(1, 5, large, now(h.describeLogDirs)),
		api(0, 3, large, now(h.createPartitions)),
		api(0, 1, large, now(h.incrementalAlterConfigs)),
		api(0, 2, large, now(h.electLeaders)),
		api(0, 1, large, now(h.alterPartitionReassignments)),
		api(0, 0, large, now(h.listPartitionReassignments)),
		api(0, 0, small, now(h.unregisterBroker)),
		api(0, 2, small, now(h.describeCluster)),
		api(0, 0, large, now(h.describeProducers)),
		api(0, 1, small, now(h.listConfigResources)),
		api(0, 0, large, now(h.describeTopicPartitions)),
	}
}

type handler[R kmsg.Request, Answer any] = func(context.Context, *wire.Call, R) Answer

// api makes a row of the table. Its key is that of the handler's request.
func api[R kmsg.Request](minVersion, maxVersion int16, maxBytes int, serve handler[R, wire.Reply]) wire.API {
	var request R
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
