package tools

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

type topicsCall struct {
	topic                                  string
	partitions                             int32
	replicas                               int16
	settings                               []string
	ifExists, ifNotExists, excludeInternal bool
}

func topics() *cobra.Command {
	var c connection
	var t topicsCall
	cmd := &cobra.Command{Args: cobra.NoArgs, Example: "  kafka-topics --bootstrap-server kafka:9092 --create --if-not-exists --topic orders --partitions 3"}
	action := actions(cmd, "create", "list", "describe", "alter", "delete")
	cmd.RunE = c.run(func(cmd *cobra.Command, client *remote.Client) error { return t.run(cmd, client, action()) })
	cmd.Flags().StringVar(&t.topic, "topic", "", "a `NAME`, or for all but --create a regular expression")
	cmd.Flags().Int32Var(&t.partitions, "partitions", 0, "for --create and --alter")
	cmd.Flags().Int16Var(&t.replicas, "replication-factor", 0, "for --create")
	cmd.Flags().StringArrayVar(&t.settings, "config", nil, "for --create, as `key=value`")
	cmd.Flags().BoolVar(&t.ifExists, "if-exists", false, "do nothing if no topic matches")
	cmd.Flags().BoolVar(&t.ifNotExists, "if-not-exists", false, "do nothing if the topic exists")
	cmd.Flags().BoolVar(&t.excludeInternal, "exclude-internal", false, "leave the internal topics out")
	return c.addFlags(cmd, "")
}

func (t *topicsCall) run(cmd *cobra.Command, client *remote.Client, action string) error {
	switch {
	case t.topic == "" && action != "list" && action != "describe":
		return fmt.Errorf("--%s needs --topic", action)
	case action == "alter" && (t.partitions == 0 || t.settings != nil):
		return errors.New("--alter takes --partitions, and kafka-configs changes settings")
	case action == "create":
		return t.create(cmd, client)
	}
	matching, err := t.matching(cmd, client)
	if err == nil && len(matching) == 0 && t.topic != "" && action != "list" && !t.ifExists {
		err = fmt.Errorf("topic '%s' does not exist", t.topic)
	}
	for i := 0; i < len(matching) && err == nil; i++ {
		switch name := matching[i].Name; action {
		case "list":
			err = say(cmd, "%s", name)
		case "describe":
			err = describeTopic(cmd, client, matching[i])
		case "alter":
			err = client.AlterTopic(cmd.Context(), name, remote.TopicChange{Partitions: int(t.partitions)})
		case "delete":
			err = client.DeleteTopic(cmd.Context(), name)
		}
	}
	return err
}

func (t *topicsCall) create(cmd *cobra.Command, client *remote.Client) error {
	settings, err := pairs(t.settings)
	if err != nil {
		return err
	}
	if _, err = client.CreateTopic(cmd.Context(), t.topic, t.partitions, t.replicas, settings); err == nil {
		return say(cmd, "Created topic %s.", t.topic)
	} else if t.ifNotExists && errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

func (t *topicsCall) matching(cmd *cobra.Command, client *remote.Client) ([]remote.Topic, error) {
	pattern, err := regexp.Compile("^(?:" + strings.ReplaceAll(t.topic, ",", "|") + ")$")
	if err != nil {
		return nil, fmt.Errorf("--topic: %w", err)
	}
	all, err := client.Topics(cmd.Context())
	return slices.DeleteFunc(all, func(topic remote.Topic) bool {
		return t.topic != "" && !pattern.MatchString(topic.Name) || t.excludeInternal && topic.Internal
	}), err
}

func describeTopic(cmd *cobra.Command, client *remote.Client, t remote.Topic) error {
	detail, err := client.DescribeTopic(cmd.Context(), t.Name)
	if err != nil {
		return err
	}
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(detail.Settings)) {
		settings = append(settings, plain.Text(name+"="+detail.Settings[name]))
	}
	text := fmt.Sprintf("Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s",
		t.Name, t.ID, t.Partitions, t.Replicas, strings.Join(settings, ","))
	lines := []string{text}
	for _, p := range detail.Partitions {
		leader := "none"
		if p.Leader >= 0 {
			leader = fmt.Sprint(p.Leader)
		}
		lines = append(lines, fmt.Sprintf("\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s", t.Name, p.Partition, leader, plain.List(p.Replicas), plain.List(p.ISR)))
	}
	return say(cmd, "%s", strings.Join(lines, "\n"))
}
