package main

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/auth"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/dialect"
	"github.com/klamm/klamm/internal/metadata/zookeeper"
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

// checkTogether makes the checks of a start that need no port, no data folder and no ZooKeeper.
func checkTogether(settings map[string]string) error {
	values, err := config.Startup(settings)
	if err != nil {
		return err
	}
	listeners, err := config.Listeners(values)
	if err != nil {
		return err
	}
	peers, err := config.PeerListener(values, listeners)
	if err != nil {
		return err
	}
	connect, quiet := config.ZooKeeper.Of(values), slog.New(slog.DiscardHandler)
	for _, l := range listeners {
		security, err := auth.NewListener(l, values, quiet)
		if err == nil && l.Name == peers && connect != "" {
			_, err = security.PeerLogin()
		}
		if err != nil {
			return err
		}
	}
	if connect == "" {
		return nil
	}
	if _, err := auth.NewZooKeeperClient(values, quiet); err != nil {
		return err
	}
	_, _, err = zookeeper.ParseConnect(connect)
	return err
}
