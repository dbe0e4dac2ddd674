package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func topicCommand() *cobra.Command {
	c := new(connection)
	return c.addFlags(family("topic", "Create, list, describe, alter and delete topics",
		topicCreate(c), topicList(c), topicDescribe(c), topicAlter(c), topicDelete(c)))
}

func topicCreate(c *connection) *cobra.Command {
	var partitions int32
	var replicas int16
	var settings []string
	cmd := &cobra.Command{
		Use: "create TOPIC", Short: "Create a topic", Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  klamm topic create orders --partitions 6 --config cleanup.policy=compact",
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			own, err := pairs("--config", settings)
			if err != nil {
				return err
			}
			t, err := client.CreateTopic(cmd.Context(), args[0], partitions, replicas, own)
			if err != nil {
				return err
			}
			return show(cmd, t, topicTable(t))
		}),
	}
	cmd.Flags().Int32VarP(&partitions, "partitions", "p", 0, "give it `N` partitions (default the broker's num.partitions)")
	cmd.Flags().Int16VarP(&replicas, "replication-factor", "r", 0, "give each `N` replicas (default the broker's default.replication.factor)")
	cmd.Flags().StringArrayVarP(&settings, "config", "c", nil, "set `key=value`; may be repeated")
	return cmd
}

func topicTable(topics ...remote.Topic) plain.Table {
	table := plain.Table{{"TOPIC", "PARTITIONS", "REPLICAS"}}
	for _, t := range topics {
		table.Add(t.Name, plain.Known(int32(t.Partitions)), plain.Known(int32(t.Replicas)))
	}
	return table
}

func topicList(c *connection) *cobra.Command {
	var internal bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the topics", Args: takes(cobra.NoArgs), Example: "  klamm topic list -b kafka:9092",
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, _ []string) error {
			topics, err := client.Topics(cmd.Context())
			if err != nil {
				return err
			}
			topics = slices.DeleteFunc(topics, func(t remote.Topic) bool { return t.Internal && !internal })
			return show(cmd, topics, topicTable(topics...))
		}),
	}
	cmd.Flags().BoolVar(&internal, "internal", false, "list the internal topics too")
	return cmd
}

func topicDescribe(c *connection) *cobra.Command {
	return &cobra.Command{
		Use: "describe TOPIC", Short: "Show a topic's settings, leaders and offsets", Example: "  klamm topic describe orders",
		Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(topicNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			t, err := client.DescribeTopic(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			table := plain.Table{{"topic", t.Name}, {"id", t.ID}}
			for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
				table.Add(name, t.Settings[name])
			}
			table.Add()
			table.Add("PARTITION", "LEADER", "REPLICAS", "ISR", "START", "END")
			for _, p := range t.Partitions {
				table.Add(p.Partition, plain.Known(p.Leader), plain.List(p.Replicas), plain.List(p.ISR), plain.Known(p.Start), plain.Known(p.End))
			}
			return show(cmd, t, table)
		}),
	}
}

func topicAlter(c *connection) *cobra.Command {
	var change remote.TopicChange
	var settings []string
	cmd := &cobra.Command{
		Use: "alter TOPIC", Short: "Change a topic's settings, or add partitions", Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(topicNames),
		Example: "  klamm topic alter orders --partitions 12 --config retention.ms=3600000 --unset cleanup.policy",
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) (err error) {
			if change.Set, err = pairs("--config", settings); err != nil {
				return err
			} else if change.Partitions == 0 && len(change.Set)+len(change.Unset) == 0 {
				return errors.New("say what to change, with --partitions, --config or --unset")
			}
			if err := client.AlterTopic(cmd.Context(), args[0], change); err != nil {
				return err
			}
			return show(cmd, map[string]string{"altered": args[0]}, plain.Table{{"altered " + args[0]}})
		}),
	}
	cmd.Flags().IntVarP(&change.Partitions, "partitions", "p", 0, "grow to `N` partitions; keys then hash to other ones")
	cmd.Flags().StringArrayVarP(&settings, "config", "c", nil, "set `key=value`; may be repeated")
	cmd.Flags().StringArrayVar(&change.Unset, "unset", nil, "go back to the broker's value for `key`; may be repeated")
	return cmd
}

func topicDelete(c *connection) *cobra.Command {
	return &cobra.Command{
		Use: "delete TOPIC", Short: "Delete a topic and its records", Example: "  klamm topic delete orders",
		Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(topicNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			if err := client.DeleteTopic(cmd.Context(), args[0]); err != nil {
				return err
			}
			return show(cmd, map[string]string{"deleted": args[0]}, plain.Table{{"deleted " + args[0]}})
		}),
	}
}
