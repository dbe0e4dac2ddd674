package handlers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/handlers/internal/quota"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

func (h *Handlers) describeClientQuotas(_ context.Context, _ *wire.Call, req *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeClientQuotasResponse)
	filter := quota.Filter{Strict: req.Strict}
	for _, c := range req.Components {
		filter.Components = append(filter.Components, quota.Component{Type: c.EntityType, Match: quota.Match(c.MatchType), Name: c.Match})
	}
	if err := filter.Check(); err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{} // null is for errors
	quotas := h.cluster.Image().Quotas
	for _, key := range quotas.Names() {
		if entity := quota.EntityOf(key); filter.Picks(entity) {
			resp.Entries = append(resp.Entries, describeQuota(entity, *quotas.Get(key)))
		}
	}
	return resp
}

func describeQuota(entity quota.Entity, values metadata.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, entityType := range slices.Sorted(maps.Keys(entity)) {
		entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType, Name: entity[entityType]})
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: name, Value: values[name]})
	}
	return entry
}

// quotaAlteration is what a request asks for one entity.
type quotaAlteration struct {
	entity  quota.Entity
	edits   []quota.Edit
	refusal error
}

func quotaAlterationOf(entry kmsg.AlterClientQuotasRequestEntry) quotaAlteration {
	a := quotaAlteration{entity: quota.Entity{}}
	for _, part := range entry.Entity {
		a.entity[part.Type] = part.Name // as in Kafka, the last of a type counts
	}
	for _, op := range entry.Ops {
		a.edits = append(a.edits, quota.Edit{Name: op.Key, Value: op.Value, Remove: op.Remove})
	}
	a.refusal = a.entity.Check()
	return a
}

// identity tells an empty name, which is refused, from the default that has the same key.
func (a quotaAlteration) identity() string { return fmt.Sprint(a.refusal == nil, a.entity.Key()) }

// alterClientQuotas changes each entity as a whole, and refuses those that it names twice.
func (h *Handlers) alterClientQuotas(ctx context.Context, _ *wire.Call, req *kmsg.AlterClientQuotasRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.AlterClientQuotasResponse)
	var asked []quotaAlteration
	for a, repeated := range distinct(each(req.Entries, quotaAlterationOf), quotaAlteration.identity) {
		if repeated {
			a.refusal = errcode.New(kerr.InvalidRequest, "the request names this entity more than once")
		}
		asked = append(asked, a)
	}
	ctx, cancel := adminContext(ctx, 0)
	defer cancel()
	errs := h.commitEach(ctx, changesFor(asked, func(d *metadata.Draft, a quotaAlteration) error {
		if a.refusal != nil {
			return a.refusal
		}
		return quota.Alter(d, a.entity, a.edits, req.ValidateOnly)
	}))
	for i, a := range asked {
		answer := kmsg.AlterClientQuotasResponseEntry{ErrorCode: errcode.Of(errs[i]), ErrorMessage: errcode.Message(errs[i])}
		for _, entityType := range slices.Sorted(maps.Keys(a.entity)) {
			answer.Entity = append(answer.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: entityType, Name: a.entity[entityType]})
		}
		if resp.Entries = append(resp.Entries, answer); errs[i] == nil && !req.ValidateOnly {
			h.logUnenforced(a)
		}
	}
	return resp
}

func (h *Handlers) logUnenforced(a quotaAlteration) {
	for _, edit := range a.edits {
		if edit.Unenforced() {
			h.logger.Warn("this quota is stored, but not enforced", "quota", edit.Name, "entity", a.entity.Key())
		}
	}
}
