package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

// The levels of Kafka's metadata.version feature that tools read as "3.3" and "4.4".
const (
	oldestMetadataVersion = 7
	metadataVersion       = 33
)

// transactionVersion tells clients that they may have an epoch for each transaction (KIP-890).
const transactionVersion = 2

// groupVersion says that groups may use the consumer protocol (KIP-848).
const groupVersion = 1

func (h *Handlers) apiVersions(_ context.Context, _ *wire.Call, req *kmsg.ApiVersionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ApiVersionsResponse)
	image := h.cluster.Image()
	// From v5 a client may say whom it expects to reach (KIP-1242).
	switch {
	case req.Version >= 5 && (req.ClusterID == nil) != (req.NodeID == -1):
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	case req.ClusterID != nil && (*req.ClusterID != image.Cluster.ID || req.NodeID != h.cluster.Self().ID):
		resp.ErrorCode = kerr.RebootstrapRequired.Code
		return resp
	}

	for _, row := range h.APIs() {
		resp.ApiKeys = append(resp.ApiKeys, advertised(row))
	}
	resp.SupportedFeatures = []kmsg.ApiVersionsResponseSupportedFeature{
		{Name: "metadata.version", MinVersion: oldestMetadataVersion, MaxVersion: metadataVersion},
	}
	if req.Version >= 4 { // older clients cannot read a range that begins at 0
		resp.SupportedFeatures = append(resp.SupportedFeatures,
			kmsg.ApiVersionsResponseSupportedFeature{Name: "group.version", MaxVersion: groupVersion},
			kmsg.ApiVersionsResponseSupportedFeature{Name: "transaction.version", MaxVersion: transactionVersion})
	}
	resp.FinalizedFeatures = []kmsg.ApiVersionsResponseFinalizedFeature{
		{Name: "metadata.version", MinVersionLevel: metadataVersion, MaxVersionLevel: metadataVersion},
		{Name: "group.version", MinVersionLevel: groupVersion, MaxVersionLevel: groupVersion},
		{Name: "transaction.version", MinVersionLevel: transactionVersion, MaxVersionLevel: transactionVersion},
	}
	resp.FinalizedFeaturesEpoch = image.Revision
	return resp
}

func advertised(row wire.API) kmsg.ApiVersionsResponseApiKey {
	return kmsg.ApiVersionsResponseApiKey{ApiKey: row.Key.Int16(), MinVersion: row.MinVersion, MaxVersion: row.MaxVersion}
}

// negotiating answers a version that is too new in the layout of v0, with the range to try instead.
func negotiating(row wire.API) wire.API {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, advertised(row))
	row.OtherVersions = resp
	return row
}
