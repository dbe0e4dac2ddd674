package handlers

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

const (
	maxACLs = 50_000
	// maxDeletedACLs bounds the filters of one request, and what they find together.
	maxDeletedACLs = 10_000
)

// Without an authorizer these APIs answer SECURITY_DISABLED. MirrorMaker 2 stops at any other refusal.
var noAuthorizer = new("this broker has no authorizer: see authorizer.class.name")

func (h *Handlers) describeACLs(_ context.Context, _ *wire.Call, req *kmsg.DescribeACLsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeACLsResponse)
	if h.guard == nil {
		refuseDescribeACLs(req, resp, kerr.SecurityDisabled.Code, noAuthorizer)
		return resp
	}
	found, err := findACLs(h.cluster.Image().ACLs.Values(), kmsg.DeleteACLsRequestFilter{
		ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType,
	})
	resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
	for i, a := range found {
		m := encodeACL(a)
		if i == 0 || a.Pattern != found[i-1].Pattern {
			resp.Resources = append(resp.Resources,
				kmsg.DescribeACLsResponseResource{ResourceType: m.ResourceType, ResourceName: m.ResourceName, ResourcePatternType: m.ResourcePatternType})
		}
		last := &resp.Resources[len(resp.Resources)-1]
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: m.Principal, Host: m.Host, Operation: m.Operation, PermissionType: m.PermissionType})
	}
	return resp
}

// createACLs answers once every broker enforces them. One that exists already is no error.
func (h *Handlers) createACLs(ctx context.Context, call *wire.Call, req *kmsg.CreateACLsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.CreateACLsResponse)
	if h.guard == nil {
		refuseCreateACLs(req, resp, kerr.SecurityDisabled.Code, noAuthorizer)
		return resp
	}
	ctx, cancel := adminContext(ctx, 0)
	defer cancel()
	acls := each(req.Creations, decodeACL)
	for i, err := range h.commitEach(ctx, changesFor(acls, createACL)) {
		if resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}); err == nil {
			h.logACL("created an ACL", call, &acls[i])
		}
	}
	return resp
}

func createACL(d *metadata.Draft, a acl.ACL) error {
	switch err := a.Check(); {
	case err != nil:
		return errcode.New(kerr.InvalidRequest, "%w", err)
	case d.HasACL(a):
	case d.ACLs.Len() >= maxACLs:
		return errcode.New(kerr.PolicyViolation, "a cluster has at most %d ACLs", maxACLs)
	default:
		d.PutACL(a)
	}
	return nil
}

// deleteACLs runs every filter on the same image, and outside the queue of commits, which a search would hold up.
func (h *Handlers) deleteACLs(ctx context.Context, call *wire.Call, req *kmsg.DeleteACLsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteACLsResponse)
	if h.guard == nil {
		refuseDeleteACLs(req, resp, kerr.SecurityDisabled.Code, noAuthorizer)
		return resp
	}
	ctx, cancel := adminContext(ctx, 0)
	defer cancel()
	image, err := h.cluster.Sync(ctx)
	if len(req.Filters) > maxDeletedACLs {
		err = errcode.New(kerr.InvalidRequest, "a request has at most %d filters", maxDeletedACLs)
	}
	if err != nil {
		refuseDeleteACLs(req, resp, errcode.Of(err), errcode.Message(err))
		return resp
	}
	all := slices.Collect(image.ACLs.Values())
	var doomed []*acl.ACL
	for _, filter := range req.Filters {
		found, err := findACLs(slices.Values(all), filter)
		if len(doomed)+len(found) > maxDeletedACLs {
			found, err = nil, errcode.New(kerr.InvalidRequest, "a request deletes at most %d ACLs", maxDeletedACLs)
		}
		doomed = append(doomed, found...)
		resp.Results = append(resp.Results, kmsg.DeleteACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err), MatchingACLs: each(found, encodeACL)})
	}

	errs := h.commitEach(ctx, changesFor(doomed, func(d *metadata.Draft, a *acl.ACL) error {
		d.DeleteACL(*a)
		return nil
	}))
	for _, result := range resp.Results {
		for i := range result.MatchingACLs {
			if result.MatchingACLs[i].ErrorCode, result.MatchingACLs[i].ErrorMessage = errcode.Of(errs[0]), errcode.Message(errs[0]); errs[0] == nil {
				h.logACL("deleted an ACL", call, doomed[0])
			}
			doomed, errs = doomed[1:], errs[1:]
		}
	}
	return resp
}

// findACLs keeps those of a pattern together.
func findACLs(all iter.Seq[*acl.ACL], f kmsg.DeleteACLsRequestFilter) (found []*acl.ACL, _ error) {
	filter := acl.Filter{
		Type: acl.ResourceTypes.Value(int8(f.ResourceType)), PatternType: acl.PatternTypes.Value(int8(f.ResourcePatternType)), Name: f.ResourceName,
		Principal: f.Principal, Host: f.Host, Operation: acl.Operations.Value(int8(f.Operation)), Permission: acl.Permissions.Value(int8(f.PermissionType)),
	}
	if err := filter.Check(); err != nil {
		return nil, errcode.New(kerr.InvalidRequest, "%w", err)
	}
	for a := range all {
		if filter.Finds(a) {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, func(a, b *acl.ACL) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PatternType, b.PatternType),
			cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
	})
	return found, nil
}

func decodeACL(c kmsg.CreateACLsRequestCreation) acl.ACL {
	return acl.ACL{
		Pattern:   acl.Pattern{Type: acl.ResourceTypes.Value(int8(c.ResourceType)), PatternType: acl.PatternTypes.Value(int8(c.ResourcePatternType)), Name: c.ResourceName},
		Principal: c.Principal, Host: c.Host, Operation: acl.Operations.Value(int8(c.Operation)), Permission: acl.Permissions.Value(int8(c.PermissionType)),
	}
}

func encodeACL(a *acl.ACL) kmsg.DeleteACLsResponseResultMatchingACL {
	return kmsg.DeleteACLsResponseResultMatchingACL{
		ResourceType: kmsg.ACLResourceType(acl.ResourceTypes.Code(a.Type)), ResourceName: a.Name,
		ResourcePatternType: kmsg.ACLResourcePatternType(acl.PatternTypes.Code(a.PatternType)), Principal: a.Principal, Host: a.Host,
		Operation: kmsg.ACLOperation(acl.Operations.Code(a.Operation)), PermissionType: kmsg.ACLPermissionType(acl.Permissions.Code(a.Permission)),
	}
}

func (h *Handlers) logACL(message string, call *wire.Call, a *acl.ACL) {
	h.logger.Info(message, "by", call.Principal, "permission", a.Permission, "principal", a.Principal, "host", a.Host, "operation", a.Operation,
		"resource", string(a.Type)+":"+a.Name, "pattern", a.PatternType)
}
