package main

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/dialect"
	"github.com/klamm/klamm/internal/plain"
)

func configCommand() *cobra.Command {
	check := &cobra.Command{
		Use: "check [server.properties]", Short: "Show what serve would make of its settings, and where each comes from",
		Long:    "Show each setting as applied, ignored or refused, given the same file, variables and flags as serve. The exit status is 1 if serve would refuse them.",
		Example: "  klamm config check server.properties\n  docker compose run kafka klamm config check", Args: takes(cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			setup, err := readSetup(cmd, args)
			if err != nil {
				return err
			}
			report := append([]dialect.Setting{}, setup.Report()...)
			table := plain.Table{{"STATUS", "SETTING", "FROM", "VALUE"}}
			for _, s := range report {
				if s.Note != "" {
					s.Value += "  # " + s.Note
				}
				table.Add(s.Status, s.Name, s.From, s.Value)
			}
			if err := cmp.Or(show(cmd, report, table), setup.Err()); err != nil {
				return err
			}
			return checkTogether(setup.Settings())
		},
	}
	addSetupFlags(check)
	return withJSON(family("config", "Check a broker's settings", check))
}

// checkTogether does what a start does before it opens a port or the data folder.
func checkTogether(settings map[string]string) error {
	values, err := config.Startup(settings)
	if err != nil {
		return err
	}
	listeners, err := config.Listeners(values)
	if err != nil {
		return err
	}
	for _, l := range listeners {
		if _, err := auth.NewListener(l, values, slog.New(slog.DiscardHandler)); err != nil {
			return err
		}
	}
	_, err = config.PeerListener(values, listeners)
	return err
}
