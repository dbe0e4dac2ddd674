package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// Whom a DescribeCluster asks about.
const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func (h *Handlers) describeCluster(_ context.Context, call *wire.Call, req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeClusterResponse)
	if req.EndpointType != brokerEndpoints {
		resp.ErrorCode, resp.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("this endpoint is a broker's")
		if req.EndpointType == controllerEndpoints {
			resp.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		return resp
	}
	image := h.cluster.Image()
	resp.ClusterID, resp.ControllerID = image.Cluster.ID, image.Controller.ID
	resp.ClusterAuthorizedOperations = authorizedOperations(req.IncludeClusterAuthorizedOperations, clusterOperations)
	for _, b := range image.Brokers() {
		if e, ok := endpoint(call, b); ok && (!b.Fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers,
				kmsg.DescribeClusterResponseBroker{NodeID: b.ID, Host: e.Host, Port: e.Port, Rack: nullIfEmpty(b.Rack), IsFenced: b.Fenced})
		}
	}
	return resp
}
