package faults

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm/klamm/internal/messages"
	"github.com/klamm/klamm/wire"
)

// pose is an older Kafka, as far as its versions go. Within them the answers are still those of 4.4.
type pose struct {
	release  string
	versions *kversion.Versions
}

func (p *pose) serve(ctx context.Context, call *wire.Call, req kmsg.Request, next messages.Serve) wire.Reply {
	highest, known := p.versions.LookupMaxKeyVersion(req.Key())
	switch {
	case known && req.GetVersion() > highest && req.Key() == kmsg.ApiVersions.Int16():
		resp := kmsg.NewPtrApiVersionsResponse()
		resp.ErrorCode, resp.ApiKeys = kerr.UnsupportedVersion.Code, []kmsg.ApiVersionsResponseApiKey{{ApiKey: req.Key(), MaxVersion: highest}}
		return wire.Reply{Response: resp}
	case !known || req.GetVersion() > highest:
		return wire.Reply{Hangup: fmt.Errorf("posing as Kafka %s, which has no %s v%d", p.release, kmsg.NameForKey(req.Key()), req.GetVersion())}
	}
	return messages.OnceReady(next(ctx, call, req), func(reply wire.Reply) wire.Reply {
		if resp, ok := reply.Response.(*kmsg.ApiVersionsResponse); ok {
			p.narrow(resp)
		}
		return reply
	})
}

func (p *pose) narrow(resp *kmsg.ApiVersionsResponse) {
	for i, api := range resp.ApiKeys {
		highest, _ := p.versions.LookupMaxKeyVersion(api.ApiKey)
		resp.ApiKeys[i].MaxVersion = min(api.MaxVersion, highest)
	}
	resp.ApiKeys = slices.DeleteFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
		return !p.versions.HasKey(api.ApiKey) || api.MaxVersion < api.MinVersion
	})
	// Kafka 4.0 brought both EndTxn v5 and the features that clients look for.
	if endTxn, _ := p.versions.LookupMaxKeyVersion(kmsg.EndTxn.Int16()); endTxn < 5 {
		resp.SupportedFeatures, resp.FinalizedFeatures, resp.FinalizedFeaturesEpoch = nil, nil, -1
	}
}
