package handlers

import (
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/wire"
)

// maxDescribedConfigs bounds the entries of one response, which is enough for every setting of 10,000 topics.
const maxDescribedConfigs = 400_000

func (h *Handlers) describeConfigs(_ context.Context, _ *wire.Call, req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeConfigsResponse)
	image, total := h.cluster.Image(), 0
	for _, asked := range req.Resources {
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		var err error
		if total < maxDescribedConfigs {
			answer.Configs, err = h.describeResource(image, req, asked)
		} else {
			err = errcode.New(kerr.PolicyViolation, "a response holds at most %d settings", maxDescribedConfigs)
		}
		total += len(answer.Configs)
		answer.ErrorCode, answer.ErrorMessage = errcode.Of(err), errcode.Message(err)
		resp.Resources = append(resp.Resources, answer)
	}
	return resp
}

func (h *Handlers) describeResource(
	image *metadata.Image, req *kmsg.DescribeConfigsRequest, asked kmsg.DescribeConfigsRequestResource,
) ([]kmsg.DescribeConfigsResponseResourceConfig, error) {
	values, settings, err := h.settingsOf(image, asked)
	var entries []kmsg.DescribeConfigsResponseResourceConfig
	for _, s := range settings {
		// An empty list of names, like a null one, asks for all.
		if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, s.Name) {
			entry := describeSetting(req, values, s)
			if asked.ResourceType == kmsg.ConfigResourceTypeBroker && asked.ResourceName == "" {
				entry.ConfigSynonyms = slices.DeleteFunc(entry.ConfigSynonyms, func(o configSynonym) bool { return o.Source != entry.Source })
			}
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func (h *Handlers) settingsOf(image *metadata.Image, asked kmsg.DescribeConfigsRequestResource) (config.Values, []config.Described, error) {
	values := h.values(image)
	switch asked.ResourceType {
	case kmsg.ConfigResourceTypeTopic:
		t, err := namedTopic(image, asked.ResourceName)
		if err != nil {
			return values, nil, err
		}
		values = values.ForTopic(t.Configs)
		return values, values.Describe(config.Topic), nil
	case kmsg.ConfigResourceTypeGroupConfig:
		if asked.ResourceName == "" {
			return values, nil, errcode.New(kerr.InvalidRequest, "a group's id cannot be empty")
		}
		values = values.ForGroup(image.GroupConfigs(asked.ResourceName))
		return values, values.Describe(config.Group), nil
	case kmsg.ConfigResourceTypeBroker:
		id, err := h.configuredBroker(asked.ResourceName)
		if err != nil {
			return values, nil, err
		}
		if id != metadata.EveryBroker {
			return values, values.Describe(config.Broker), nil
		}
		values.Broker = nil
		return values, slices.DeleteFunc(values.Describe(config.Broker), func(s config.Described) bool { return s.Source != config.FromCluster }), nil
	}
	return values, nil, unsupportedResource(asked.ResourceType)
}

// namedTopic tells a name that no topic has from one that no topic can have.
func namedTopic(image *metadata.Image, name string) (*metadata.Topic, error) {
	if t := image.Topic(name); t != nil {
		return t, nil
	}
	if err := controller.CheckTopicName(name); err != nil {
		return nil, err
	}
	return nil, errcode.New(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
}

type configSynonym = kmsg.DescribeConfigsResponseResourceConfigConfigSynonym

func describeSetting(req *kmsg.DescribeConfigsRequest, values config.Values, s config.Described) kmsg.DescribeConfigsResponseResourceConfig {
	entry := kmsg.DescribeConfigsResponseResourceConfig{
		Name: s.Name, Value: s.Value, Source: kmsg.ConfigSource(s.Source), IsDefault: s.Source == config.FromDefault,
	}
	d := s.Definition
	if d == nil {
		entry.IsSensitive, entry.ReadOnly = true, true
		if req.IncludeSynonyms {
			for _, source := range values.BrokerSources(s.Name) {
				entry.ConfigSynonyms = append(entry.ConfigSynonyms, configSynonym{Name: s.Name, Source: kmsg.ConfigSource(source)})
			}
		}
		return entry
	}
	entry.ReadOnly, entry.ConfigType = d.Scope == config.Broker && !d.Dynamic, kmsg.ConfigType(d.Type)
	entry.IsSensitive = d.Type == config.Password
	if req.IncludeDocumentation {
		entry.Documentation = &d.Help
	}
	if req.IncludeSynonyms {
		for _, origin := range values.Synonyms(d) {
			synonym := configSynonym{Name: origin.Definition.Name, Source: kmsg.ConfigSource(origin.Source)}
			if !entry.IsSensitive {
				synonym.Value = &origin.Text
			}
			entry.ConfigSynonyms = append(entry.ConfigSynonyms, synonym)
		}
	}
	return entry
}

// listConfigResources names what has settings (KIP-1142). Its v0 lists only subscriptions to client metrics.
func (h *Handlers) listConfigResources(_ context.Context, _ *wire.Call, req *kmsg.ListConfigResourcesRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ListConfigResourcesResponse)
	const topic, broker, group = int8(kmsg.ConfigResourceTypeTopic), int8(kmsg.ConfigResourceTypeBroker), int8(kmsg.ConfigResourceTypeGroupConfig)
	known := []int8{topic, broker, int8(kmsg.ConfigResourceTypeBrokerLogger), int8(kmsg.ConfigResourceTypeClientMetrics), group}
	if slices.ContainsFunc(req.ResourceTypes, func(kind int8) bool { return !slices.Contains(known, kind) }) {
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		return resp
	}
	wanted := func(kind int8) bool {
		return req.Version > 0 && (len(req.ResourceTypes) == 0 || slices.Contains(req.ResourceTypes, kind))
	}
	image := h.cluster.Image()
	if wanted(group) {
		for _, id := range image.ConfiguredGroups() {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Type: group, Name: id})
		}
	}
	if wanted(broker) {
		for _, b := range image.Brokers() {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Type: broker, Name: strconv.Itoa(int(b.ID))})
		}
	}
	if wanted(topic) {
		for _, name := range topicNames(image) {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Type: topic, Name: name})
		}
	}
	return resp
}
