package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/wire"
)

// deleteGroups serves DeleteGroups, and waits until the deletions are stored. A repeated group is answered once.
//
//	v3 an error message, which stays null as Kafka's does for a classic group
func (h *Handlers) deleteGroups(ctx context.Context, _ *wire.Call, req *kmsg.DeleteGroupsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteGroupsResponse)
	ids := firstOfEach(req.Groups, func(id string) string { return id })
	for i, err := range h.groups.Delete(ctx, ids) {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: ids[i], ErrorCode: errcode.Of(err)})
	}
	return resp
}
