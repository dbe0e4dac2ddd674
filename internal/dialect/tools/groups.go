package tools

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func consumerGroups() *cobra.Command {
	var c connection
	var names []string
	var all bool
	cmd := &cobra.Command{
		Args: cobra.NoArgs, Short: "List, describe and delete groups. klamm group reset moves their offsets",
		Example: "  kafka-consumer-groups --bootstrap-server kafka:9092 --describe --group billing",
	}
	action := actions(cmd, "list", "describe", "delete")
	cmd.RunE = c.run(func(cmd *cobra.Command, client *remote.Client) (err error) {
		if all || action() == "list" {
			var groups []remote.Group
			groups, err = client.Groups(cmd.Context())
			for _, g := range groups {
				names = append(names, g.Name)
			}
		} else if names == nil {
			return errors.New("name a group with --group, or give --all-groups")
		}
		for i := 0; i < len(names) && err == nil; i++ {
			switch action() {
			case "list":
				err = say(cmd, "%s", plain.Text(names[i]))
			case "describe":
				err = describeGroup(cmd, client, names[i])
			case "delete":
				err = client.DeleteGroup(cmd.Context(), names[i])
			}
		}
		return err
	})
	cmd.Flags().StringArrayVar(&names, "group", nil, "a group's `NAME`")
	cmd.Flags().BoolVar(&all, "all-groups", false, "every group")
	return c.addFlags(cmd, "")
}

func describeGroup(cmd *cobra.Command, client *remote.Client, name string) error {
	g, err := client.DescribeGroup(cmd.Context(), name)
	if err != nil {
		return err
	}
	members := map[string]remote.Member{}
	for _, m := range g.Members {
		members[m.ID] = m
	}
	table := plain.Table{nil, {"GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST", "CLIENT-ID"}}
	for _, p := range g.Partitions {
		m := members[p.Member]
		table.Add(name, p.Topic, p.Partition, plain.Known(p.Committed), plain.Known(p.End), plain.Known(p.Lag), m.ID, m.Host, m.ClientID)
	}
	return table.Write(cmd.OutOrStdout())
}
