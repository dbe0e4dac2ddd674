package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group"
	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// coordinators gives, for each type of key, what its ACLs are about,
// and the internal topic and the partition of it that a key belongs to.
var coordinators = map[int8]struct {
	resource     acl.ResourceType
	topic        string
	partitionFor func(key string, partitions int32) int32
}{
	0: {acl.Group, metadata.OffsetsTopic, group.PartitionFor},
	1: {acl.TransactionalID, metadata.TransactionsTopic, txn.PartitionFor},
}

func (h *Handlers) findCoordinator(ctx context.Context, call *wire.Call, req *kmsg.FindCoordinatorRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.FindCoordinatorResponse)
	if c, known := coordinators[req.CoordinatorType]; known {
		h.autoCreate(ctx, []string{c.topic})
	}
	image := h.cluster.Image()
	// From v4 a request has many keys (KIP-699).
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, coordinator(image, call, req.CoordinatorType, key))
	}
	if req.Version < 4 {
		c := coordinator(image, call, req.CoordinatorType, req.CoordinatorKey)
		resp.ErrorCode, resp.ErrorMessage, resp.NodeID, resp.Host, resp.Port = c.ErrorCode, c.ErrorMessage, c.NodeID, c.Host, c.Port
	}
	return resp
}

// coordinator is the leader of the internal partition that a key hashes to.
func coordinator(image *metadata.Image, call *wire.Call, kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	c, known := coordinators[kind]
	if !known {
		return noCoordinator(key, errcode.New(kerr.InvalidRequest, "only groups and transactions have a coordinator: share groups are not supported"))
	}
	if t := image.Topic(c.topic); t != nil {
		if leader := t.Partition(c.partitionFor(key, t.PartitionCount())).Leader; image.Live(leader) {
			if e, ok := endpoint(call, image.Broker(leader)); ok {
				return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: leader, Host: e.Host, Port: e.Port}
			}
		}
	}
	return noCoordinator(key, kerr.CoordinatorNotAvailable)
}

func noCoordinator(key string, err error) kmsg.FindCoordinatorResponseCoordinator {
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
}
