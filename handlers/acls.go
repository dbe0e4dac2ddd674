package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// The ACL APIs answer as Kafka does without an authorizer. MirrorMaker 2 stops at any other refusal.

var noAuthorizer = new("this broker has no authorizer")

func (h *Handlers) describeACLs(_ context.Context, _ *wire.Call, req *kmsg.DescribeACLsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeACLsResponse)
	resp.ErrorCode, resp.ErrorMessage = kerr.SecurityDisabled.Code, noAuthorizer
	return resp
}

func (h *Handlers) createACLs(_ context.Context, _ *wire.Call, req *kmsg.CreateACLsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.CreateACLsResponse)
	for range req.Creations {
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: kerr.SecurityDisabled.Code, ErrorMessage: noAuthorizer})
	}
	return resp
}

func (h *Handlers) deleteACLs(_ context.Context, _ *wire.Call, req *kmsg.DeleteACLsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteACLsResponse)
	for range req.Filters {
		resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: kerr.SecurityDisabled.Code, ErrorMessage: noAuthorizer})
	}
	return resp
}
