package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

// offer has the shell complete a flag with these values.
func offer(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// complete asks the broker for names. If that does not answer soon, the shell gets none.
func (c *connection) complete(list func(*cobra.Command, *remote.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		c.timeout = 2 * time.Second
		_ = c.run(func(cmd *cobra.Command, client *remote.Client, _ []string) error {
			all, err := list(cmd, client)
			for _, name := range all {
				if plain.Text(name) == name {
					names = append(names, name)
				}
			}
			return err
		})(cmd, args)
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func topicNames(cmd *cobra.Command, client *remote.Client) (names []string, _ error) {
	topics, err := client.Topics(cmd.Context())
	for _, t := range topics {
		names = append(names, t.Name)
	}
	return names, err
}

func groupNames(cmd *cobra.Command, client *remote.Client) (names []string, _ error) {
	groups, err := client.Groups(cmd.Context())
	for _, g := range groups {
		names = append(names, g.Name)
	}
	return names, err
}

// takes is cobra's check of the arguments, with an error that shows how the command goes.
func takes(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("the command is: %s", cmd.UseLine())
		}
		return nil
	}
}
