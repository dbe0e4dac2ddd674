package tools

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/dialect"
	"github.com/klamm/klamm/internal/uuid"
)

// storage formats nothing, since Klamm needs no format. It notes the id and the users for the broker's start.
func storage() *cobra.Command {
	var f dialect.Format
	var credentials []string
	format := &cobra.Command{
		Use: "format", Short: "Give the cluster its id and its first SCRAM users",
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}, // the others concern KRaft's files
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.Users = map[string]string{}
			for _, text := range credentials {
				_, options, err := parseCredential(text)
				if err != nil || options["name"] == "" {
					return cmp.Or(err, errors.New("--add-scram needs a name"))
				}
				f.Users[options["name"]] = options["password"]
			}
			if err := dialect.ImageOf(os.Environ()).Format(f); err != nil {
				return err
			}
			return say(cmd, "Formatting is not needed. The broker takes the cluster id and the users at its start.")
		},
	}
	format.Flags().StringVarP(&f.ClusterID, "cluster-id", "t", "", "the `ID` of a new cluster")
	format.Flags().StringArrayVarP(&credentials, "add-scram", "S", nil, "a user, as `SCRAM-SHA-256=[name=NAME,password=PASSWORD]`")
	format.Flags().BoolP("ignore-formatted", "g", false, "has no effect")

	cmd := &cobra.Command{Example: "  kafka-storage format -t $(kafka-storage random-uuid) -c server.properties"}
	cmd.AddCommand(format, &cobra.Command{
		Use: "random-uuid", Short: "Print a new cluster id", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return say(cmd, "%s", uuid.New()) },
	})
	return cmd
}

func zookeeperServerStart() *cobra.Command {
	return &cobra.Command{
		Short: "Stand in for ZooKeeper, so that this container's broker runs alone", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := config.ReadFile(args[0])
			if err != nil {
				return err
			}
			return dialect.ImageOf(os.Environ()).StandInForZooKeeper(cmd.Context(), cmp.Or(strings.TrimSpace(settings["clientPort"]), "2181"))
		},
	}
}

// ownBroker serves a tool that was given a ZooKeeper, if it runs in the broker's container.
func ownBroker(zookeeper string) (string, error) {
	endpoints, _ := dialect.ImageOf(os.Environ()).Endpoints()
	open := slices.IndexFunc(endpoints, func(e dialect.Endpoint) bool { return e.Protocol == config.Plaintext })
	if zookeeper == "" || open < 0 {
		return "", errors.New("name a broker with --bootstrap-server")
	}
	return endpoints[open].Addr, nil
}
