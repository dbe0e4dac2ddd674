package handlers

import (
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// alterConfigs replaces all of a resource's settings: those that it leaves out go back to their defaults.
func (h *Handlers) alterConfigs(ctx context.Context, _ *wire.Call, req *kmsg.AlterConfigsRequest) kmsg.Response {
	var asked []alteredResource
	for _, r := range req.Resources {
		altered := alteredResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		for _, c := range r.Configs {
			altered.Configs = append(altered.Configs, alteredConfig{Name: c.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: c.Value})
		}
		asked = append(asked, altered)
	}
	resp := req.ResponseKind().(*kmsg.AlterConfigsResponse)
	for _, answer := range h.alter(ctx, asked, controller.Alteration{Replace: true, ValidateOnly: req.ValidateOnly}) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource(answer))
	}
	return resp
}

// incrementalAlterConfigs changes only the settings that it names (KIP-339).
func (h *Handlers) incrementalAlterConfigs(ctx context.Context, _ *wire.Call, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
	resp.Resources = h.alter(ctx, req.Resources, controller.Alteration{ValidateOnly: req.ValidateOnly})
	return resp
}

type (
	alteredResource = kmsg.IncrementalAlterConfigsRequestResource
	alteredConfig   = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

type resourceKey struct {
	kind kmsg.ConfigResourceType
	name string
}

func (h *Handlers) alter(ctx context.Context, asked []alteredResource, how controller.Alteration) []kmsg.IncrementalAlterConfigsResponseResource {
	entries := map[resourceKey]int{}
	for _, r := range asked {
		entries[resourceKey{r.ResourceType, r.ResourceName}]++
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	errs := h.commitEach(ctx, changesFor(asked, func(d *metadata.Draft, r alteredResource) error {
		if entries[resourceKey{r.ResourceType, r.ResourceName}] > 1 {
			return errcode.New(kerr.InvalidRequest, "the request names this resource more than once")
		}
		return h.alterResource(d, r, how)
	}))

	answers := make([]kmsg.IncrementalAlterConfigsResponseResource, len(asked))
	for i, r := range asked {
		answers[i].ResourceType, answers[i].ResourceName = r.ResourceType, r.ResourceName
		answers[i].ErrorCode, answers[i].ErrorMessage = errcode.Of(errs[i]), errcode.Message(errs[i])
		if errs[i] == nil && !how.ValidateOnly {
			h.logAlteration(r)
		}
	}
	return answers
}

func (h *Handlers) alterResource(d *metadata.Draft, r alteredResource, how controller.Alteration) error {
	for c, repeated := range distinct(r.Configs, func(c alteredConfig) string { return c.Name }) {
		edit := config.Edit{Operation: config.Operation(c.Op), Name: c.Name}
		switch {
		case repeated:
			return errcode.New(kerr.InvalidRequest, "the request names %q more than once", c.Name)
		case edit.Operation < config.Set || edit.Operation > config.Subtract:
			return errcode.New(kerr.InvalidRequest, "operation %d on %q is unknown", c.Op, c.Name)
		case c.Value != nil:
			edit.Value = *c.Value
		case edit.Operation != config.Delete:
			return errcode.New(kerr.InvalidRequest, "the value for %q is null", c.Name)
		}
		how.Edits = append(how.Edits, edit)
	}
	switch r.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		if err := controller.CheckTopicName(r.ResourceName); err != nil && r.ResourceName != "" {
			return err
		}
		return controller.AlterTopic(d, r.ResourceName, how)
	case kmsg.ConfigResourceTypeBroker:
		id, err := h.configuredBroker(r.ResourceName)
		if err != nil {
			return err
		}
		return controller.AlterBroker(d, id, how)
	case kmsg.ConfigResourceTypeGroupConfig:
		return controller.AlterGroup(d, r.ResourceName, h.values(&d.Image), how)
	}
	return unsupportedResource(r.ResourceType)
}

// configuredBroker reads the name of a broker resource. Clients send it to that broker.
func (h *Handlers) configuredBroker(name string) (int32, error) {
	if name == "" {
		return metadata.EveryBroker, nil
	}
	if id, err := strconv.Atoi(name); err != nil || id != int(h.cluster.Self().ID) {
		return 0, errcode.New(kerr.InvalidRequest, "this is broker %d, and not %q", h.cluster.Self().ID, name)
	}
	return h.cluster.Self().ID, nil
}

func unsupportedResource(kind kmsg.ConfigResourceType) error {
	return errcode.New(kerr.InvalidRequest, "only topics, brokers and groups have settings, and resource type %d is none of them", kind)
}

// logAlteration leaves out the values, since that of an unknown setting may be a password.
func (h *Handlers) logAlteration(r alteredResource) {
	scope, set := config.Broker, map[string]string{}
	switch r.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		scope = config.Topic
	case kmsg.ConfigResourceTypeGroupConfig:
		scope = config.Group
	}
	var names []string
	for _, c := range r.Configs {
		if names = append(names, c.Name); c.Op != kmsg.IncrementalAlterConfigOpDelete {
			set[c.Name] = ""
		}
	}
	h.logger.Info("changed settings", "type", r.ResourceType.String(), "name", r.ResourceName, "settings", names)
	if ignored := config.IgnoredAmong(scope, set); len(ignored) > 0 {
		h.logger.Warn("ignoring settings that have no effect in Klamm", "name", r.ResourceName, "settings", ignored)
	}
}
