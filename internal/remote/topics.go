package remote

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/uuid"
)

// Topic is a topic in a list.
type Topic struct {
	Name       string `json:"name"`
	ID         string `json:"id"`
	Internal   bool   `json:"internal"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
}

// TopicDetail is a topic with its own settings and its partitions.
type TopicDetail struct {
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Settings   map[string]string `json:"settings"`
	Partitions []Partition       `json:"partitions"`
}

// Partition has -1 for a leader or an offset that is not known.
type Partition struct {
	Partition int32   `json:"partition"`
	Leader    int32   `json:"leader"`
	Replicas  []int32 `json:"replicas"`
	ISR       []int32 `json:"isr"`
	Start     int64   `json:"start_offset"`
	End       int64   `json:"end_offset"`
}

// Topics lists them all, by name.
func (c *Client) Topics(ctx context.Context) ([]Topic, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	listed, err := c.admin.ListTopicsWithInternal(ctx)
	topics := []Topic{}
	for _, t := range listed.Sorted() {
		topics = append(topics, Topic{t.Topic, uuid.UUID(t.ID).String(), t.IsInternal, len(t.Partitions), t.Partitions.NumReplicas()})
	}
	return topics, err
}

func (c *Client) topic(ctx context.Context, name string) (kadm.TopicDetail, error) {
	listed, err := c.admin.ListTopicsWithInternal(ctx, name)
	return listed[name], explain("topic", name, cmp.Or(err, listed[name].Err))
}

// DescribeTopic describes one.
func (c *Client) DescribeTopic(ctx context.Context, name string) (TopicDetail, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	t, err := c.topic(ctx, name)
	if err != nil {
		return TopicDetail{}, err
	}
	detail := TopicDetail{Name: name, ID: uuid.UUID(t.ID).String(), Settings: map[string]string{}}
	described, err := c.admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return detail, explain("topic", name, err)
	}
	for _, resource := range described {
		if resource.Err != nil {
			return detail, explain("topic", name, resource.Err, resource.ErrMessage)
		}
		for _, setting := range resource.Configs {
			if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
				detail.Settings[setting.Key] = setting.MaybeValue()
			}
		}
	}
	// A partition with no leader has no offsets, and is the one that people come to see.
	starts, _ := c.admin.ListStartOffsets(ctx, name)
	ends, _ := c.admin.ListEndOffsets(ctx, name)
	for _, p := range t.Partitions.Sorted() {
		detail.Partitions = append(detail.Partitions,
			Partition{p.Partition, p.Leader, p.Replicas, append([]int32{}, p.ISR...), offsetOf(starts, name, p.Partition), offsetOf(ends, name, p.Partition)})
	}
	return detail, nil
}

func offsetOf(listed kadm.ListedOffsets, topic string, partition int32) int64 {
	if o, found := listed.Lookup(topic, partition); found && o.Err == nil {
		return o.Offset
	}
	return -1
}

// CreateTopic leaves a count of 0 to the broker.
func (c *Client) CreateTopic(ctx context.Context, name string, partitions int32, replicas int16, settings map[string]string) (Topic, error) {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	values := map[string]*string{}
	for name, value := range settings {
		values[name] = &value
	}
	made, err := c.admin.CreateTopic(ctx, cmp.Or(partitions, -1), cmp.Or(replicas, -1), values, name)
	t := Topic{Name: name, ID: uuid.UUID(made.ID).String(), Partitions: int(made.NumPartitions), Replicas: int(made.ReplicationFactor)}
	return t, explain("topic", name, err, made.ErrMessage)
}

// TopicChange leaves alone what it does not name.
type TopicChange struct {
	Partitions int
	Set        map[string]string
	Unset      []string
}

// AlterTopic changes the settings first, since partitions cannot be taken back.
func (c *Client) AlterTopic(ctx context.Context, name string, change TopicChange) error {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	var alterations []kadm.AlterConfig
	for name, value := range change.Set {
		alterations = append(alterations, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	for _, name := range change.Unset {
		alterations = append(alterations, kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name})
	}
	if alterations != nil {
		results, err := c.admin.AlterTopicConfigs(ctx, alterations, name)
		result, missing := results.On(name, nil)
		if err = cmp.Or(err, missing, result.Err); err != nil {
			return explain("topic", name, err, result.ErrMessage)
		}
	}
	if change.Partitions == 0 {
		return nil
	}
	results, err := c.admin.UpdatePartitions(ctx, change.Partitions, name)
	return explain("topic", name, cmp.Or(err, results[name].Err), results[name].ErrMessage)
}

// DeleteTopic deletes one.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	ctx, cancel := c.bounded(ctx)
	defer cancel()
	result, err := c.admin.DeleteTopic(ctx, name)
	return explain("topic", name, cmp.Or(err, result.Err), result.ErrMessage)
}
