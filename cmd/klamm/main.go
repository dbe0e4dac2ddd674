// Command klamm is a Kafka broker in one small binary.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/dialect/tools"
	"github.com/klamm/klamm/internal/plain"
)

func main() {
	root := tools.Called(os.Args[0])
	if root == nil {
		root = rootCommand()
	}
	root.SilenceUsage, root.SilenceErrors = true, true

	// The first signal asks the command to stop, and a second ends the process at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), plain.Text(strings.Join(strings.Fields(err.Error()), " ")))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "klamm",
		Short:   "A Kafka broker in one small binary",
		Example: "  klamm serve\n  echo hello | klamm produce greetings\n  klamm consume greetings --to-end",
	}
	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	add("Running a broker:", serveCommand(), devCommand(), faultCommand(), configCommand(), healthCommand(), logCommand())
	add("Working with any Kafka broker:", topicCommand(), groupCommand(), produceCommand(), consumeCommand(), clusterCommand(), compatCommand())
	root.AddCommand(versionCommand(), tools.ListCommand())
	return root
}

// family is a command that only holds others, and shows their examples.
func family(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	for _, command := range commands {
		first, _, _ := strings.Cut(command.Example, "\n")
		parent.Example = strings.TrimPrefix(parent.Example+"\n"+first, "\n")
	}
	parent.AddCommand(commands...)
	return parent
}
