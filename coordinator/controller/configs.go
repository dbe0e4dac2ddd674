package controller

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// Alteration is a change to the settings of one topic, broker or group.
type Alteration struct {
	Edits []config.Edit
	// Replace drops every setting that the edits do not make.
	Replace      bool
	ValidateOnly bool
}

func (a Alteration) applied(scope config.Scope, current map[string]string) (map[string]string, error) {
	if a.Replace {
		current = nil
	}
	return config.Edited(scope, current, a.Edits)
}

// AlterTopic changes a topic's own settings.
func AlterTopic(d *metadata.Draft, name string, a Alteration) error {
	var t metadata.Topic
	if current := d.Topic(name); current != nil {
		t = *current
	}
	configs, err := a.applied(config.Topic, t.Configs)
	if err == nil {
		err = config.ValidateTopic(configs)
	}
	switch {
	case name == "":
		return errcode.New(kerr.InvalidRequest, "a topic's name cannot be empty")
	case err != nil:
		return errcode.New(kerr.InvalidConfig, "%w", err)
	case d.Topic(name) == nil:
		return errcode.New(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
	case a.ValidateOnly:
		return nil
	case !maps.Equal(configs, t.Configs):
		t.Configs = configs
		d.PutTopic(t)
	}
	return settleTopic(d, &t, sharedSettings(&d.Image))
}

// AlterBroker changes the dynamic settings of one broker, or of metadata.EveryBroker.
func AlterBroker(d *metadata.Draft, id int32, a Alteration) error {
	configs, err := a.applied(config.Broker, d.BrokerConfigs(id))
	if err != nil {
		return errcode.New(kerr.InvalidConfig, "%w", err)
	}
	if err := config.ValidateDynamic(configs); err != nil {
		return errcode.New(kerr.InvalidRequest, "%w", err)
	}
	for _, shared := range []string{config.MinInSyncReplicas.Name, config.UncleanElection.Name} {
		if _, set := configs[shared]; set && id != metadata.EveryBroker {
			return errcode.New(kerr.InvalidConfig, "all brokers must agree on %s: set it for the cluster or for a topic", shared)
		}
	}
	if a.ValidateOnly {
		return nil
	}
	if !maps.Equal(configs, d.BrokerConfigs(id)) {
		d.PutBrokerConfigs(id, configs)
	}
	return Settle(d)
}

// The limits on the groups that have settings, whose ids become paths in the metadata.
const (
	maxConfiguredGroups       = 10_000
	maxConfiguredGroupIDBytes = 1000
)

// AlterGroup changes a group's own settings, within the bounds that the broker's settings give. The group need not exist.
func AlterGroup(d *metadata.Draft, id string, broker config.Values, a Alteration) error {
	if id == "" || len(id) > maxConfiguredGroupIDBytes {
		return errcode.New(kerr.InvalidRequest, "the id of a group with settings must have 1 to %d bytes", maxConfiguredGroupIDBytes)
	}
	current := d.GroupConfigs(id)
	configs, err := a.applied(config.Group, current)
	if err == nil {
		err = config.ValidateGroup(broker.ForGroup(configs))
	}
	switch {
	case err != nil:
		return errcode.New(kerr.InvalidConfig, "%w", err)
	case current == nil && len(configs) > 0 && d.ConfiguredGroupCount() >= maxConfiguredGroups:
		return errcode.New(kerr.PolicyViolation, "the limit of %d groups with settings is reached", maxConfiguredGroups)
	case !a.ValidateOnly && !maps.Equal(configs, current):
		d.PutGroupConfigs(id, configs)
	}
	return nil
}
