package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func groupCommand() *cobra.Command {
	c := new(connection)
	return c.addFlags(family("group", "List, describe, reset and delete consumer groups", groupList(c), groupDescribe(c), groupReset(c), groupDelete(c)))
}

func groupList(c *connection) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the groups", Args: takes(cobra.NoArgs), Example: "  klamm group list",
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, _ []string) error {
			groups, err := client.Groups(cmd.Context())
			if err != nil {
				return err
			}
			table := plain.Table{{"GROUP", "TYPE", "STATE", "COORDINATOR"}}
			for _, g := range groups {
				table.Add(g.Name, g.Type, g.State, g.Coordinator)
			}
			return show(cmd, groups, table)
		}),
	}
}

func groupDescribe(c *connection) *cobra.Command {
	return &cobra.Command{
		Use: "describe GROUP", Short: "Show a group's members, offsets and lag", Example: "  klamm group describe billing",
		Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(groupNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			g, err := client.DescribeGroup(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			table := plain.Table{{"group", g.Name}, {"type", g.Type}, {"state", g.State}, {"assignor", g.Assignor}, {"lag", g.Lag}}
			if len(g.Members) > 0 {
				table = append(table, nil, []any{"MEMBER", "CLIENT", "HOST"})
			}
			for _, m := range g.Members {
				table.Add(m.ID, m.ClientID, m.Host)
			}
			table = append(table, nil, []any{"TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"})
			for _, p := range g.Partitions {
				table.Add(p.Topic, p.Partition, plain.Known(p.Committed), plain.Known(p.End), plain.Known(p.Lag), p.Member)
			}
			return show(cmd, g, table)
		}),
	}
}

func groupReset(c *connection) *cobra.Command {
	var to string
	var topics []string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "reset GROUP --to POSITION", Short: "Move the offsets of a group that has no member",
		Example: "  klamm group reset billing --to start\n  klamm group reset billing --topic orders --to 2h --dry-run",
		Args:    takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(groupNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			position, err := remote.ParsePosition(to, time.Now())
			if err != nil {
				return err
			}
			resets, err := client.ResetGroup(cmd.Context(), args[0], topics, position, dryRun)
			if err != nil {
				return err
			}
			table := plain.Table{{"TOPIC", "PARTITION", "FROM", "TO"}}
			for _, r := range resets {
				table.Add(r.Topic, r.Partition, plain.Known(r.From), r.To)
			}
			return show(cmd, resets, table)
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "the `POSITION`: "+remote.Positions)
	cmd.Flags().StringArrayVarP(&topics, "topic", "t", nil, "move it in this `TOPIC`; may be repeated (default all in which it has committed)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would change")
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("topic", c.complete(topicNames)))
	offer(cmd, "to", "start", "end")
	return cmd
}

func groupDelete(c *connection) *cobra.Command {
	return &cobra.Command{
		Use: "delete GROUP", Short: "Delete a group that has no member, with its offsets", Example: "  klamm group delete billing",
		Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(groupNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			if err := client.DeleteGroup(cmd.Context(), args[0]); err != nil {
				return err
			}
			return show(cmd, map[string]string{"deleted": args[0]}, plain.Table{{"deleted " + args[0]}})
		}),
	}
}
