// Package tools answers to the names of Kafka's scripts, with the flags that health checks and set-up services use.
// The container image links each name to the klamm binary.
package tools

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/remote"
)

var commands = map[string]func() *cobra.Command{
	"kafka-topics":              topics,
	"kafka-broker-api-versions": apiVersions,
	"kafka-cluster":             cluster,
	"kafka-storage":             storage,
	"kafka-console-producer":    consoleProducer,
	"kafka-console-consumer":    consoleConsumer,
	"kafka-consumer-groups":     consumerGroups,
	"kafka-configs":             configs,
	"zookeeper-server-start":    zookeeperServerStart,
	"cub":                       utilityBelt,
	"ub":                        utilityBelt,
}

// Called returns the command that a program of this path stands for, or nil.
func Called(path string) *cobra.Command {
	name := strings.TrimSuffix(filepath.Base(path), ".sh")
	if commands[name] == nil {
		return nil
	}
	cmd := commands[name]()
	cmd.Use, cmd.CompletionOptions.DisableDefaultCmd = name, true
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w. This is Klamm's imitation of the tool, and --help lists what it has", err)
	})
	return cmd
}

// ListCommand prints the names, for the script that links them.
func ListCommand() *cobra.Command {
	return &cobra.Command{Use: "imitated", Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
		return say(cmd, "%s", strings.Join(slices.Sorted(maps.Keys(commands)), "\n"))
	}}
}

func say(cmd *cobra.Command, format string, args ...any) error {
	_, err := fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
	return err
}

// connection is the flags with which a tool reaches a broker.
type connection struct {
	bootstrap, zookeeper, file string
	settings                   []string
	properties                 map[string]string // of the file and the settings, once it runs
}

// addFlags takes the role by which older flags are named: producer, consumer, or none.
func (c *connection) addFlags(cmd *cobra.Command, role string) *cobra.Command {
	flags := cmd.PersistentFlags()
	flags.StringVarP(&c.bootstrap, "bootstrap-server", "b", "", "the brokers, as `HOST:PORT,...`")
	flags.StringVar(&c.bootstrap, "broker-list", "", "the same")
	flags.StringVar(&c.zookeeper, "zookeeper", "", "only for this container's own broker")
	flags.StringVar(&c.file, "command-config", "", "a `FILE` of client settings")
	flags.StringArrayVar(&c.settings, "command-property", nil, "a client setting, as `key=value`")
	if role != "" {
		flags.StringVar(&c.file, role+".config", "", "the same as --command-config")
		flags.StringArrayVar(&c.settings, role+"-property", nil, "the same as --command-property")
	}
	return cmd
}

// patience is as long as Kafka's tools wait for a broker that is still starting.
const patience = time.Minute

func (c *connection) run(do func(*cobra.Command, *remote.Client) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) (err error) {
		if c.properties = map[string]string{}; c.file != "" {
			if c.properties, err = config.ReadFile(c.file); err != nil {
				return err
			}
		}
		given, err := pairs(c.settings)
		if maps.Copy(c.properties, given); err == nil && c.bootstrap == "" {
			c.bootstrap, err = ownBroker(c.zookeeper)
		}
		if err != nil {
			return err
		}
		for name, value := range c.properties {
			c.properties[name] = strings.TrimSpace(value)
		}
		client, err := remote.Connect(cmd.Context(), remote.Target{Bootstrap: c.bootstrap, Properties: c.properties, Timeout: patience, Patient: true})
		if err != nil {
			return err
		}
		defer client.Close()
		return do(cmd, client)
	}
}

func pairs(texts []string) (map[string]string, error) {
	all := map[string]string{}
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, fmt.Errorf("want key=value, not %q", name)
		}
		all[strings.TrimSpace(name)] = value
	}
	return all, nil
}

// actions makes the flags of which a call must have exactly one, and returns a function that tells which.
func actions(cmd *cobra.Command, names ...string) func() string {
	for _, name := range names {
		cmd.Flags().Bool(name, false, "an action, of which there must be one")
	}
	cmd.MarkFlagsOneRequired(names...)
	cmd.MarkFlagsMutuallyExclusive(names...)
	return func() string { return names[slices.IndexFunc(names, cmd.Flags().Changed)] }
}
