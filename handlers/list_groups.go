package handlers

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// listGroups serves ListGroups, for the groups that this broker coordinates. Filters ignore case.
//
//	v4 states, and a filter for them (KIP-518)    v5 the same for types (KIP-848)
func (h *Handlers) listGroups(ctx context.Context, _ *wire.Call, req *kmsg.ListGroupsRequest) kmsg.Response {
	states, types := map[string]bool{}, map[string]bool{}
	for _, state := range req.StatesFilter {
		states[strings.ToLower(strings.TrimSpace(state))] = true
	}
	for _, groupType := range req.TypesFilter {
		types[strings.ToLower(groupType)] = true
	}
	passes := func(filter map[string]bool, value string) bool {
		return len(filter) == 0 || filter[strings.ToLower(value)]
	}

	listings, err := h.groups.List(ctx)
	resp := req.ResponseKind().(*kmsg.ListGroupsResponse)
	resp.ErrorCode = errcode.Of(err)
	resp.Groups = slices.Grow(resp.Groups, len(listings))
	for _, g := range listings {
		if passes(states, g.State) && passes(types, g.Type) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{Group: g.ID, ProtocolType: g.ProtocolType, GroupState: g.State, GroupType: g.Type})
		}
	}
	return resp
}
