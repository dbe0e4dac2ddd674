// Command klamm is a Kafka broker in one small binary.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

func main() {
	root := &cobra.Command{
		Use:           "klamm",
		Short:         "A Kafka broker in one small binary",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), devCommand(), compatCommand(), versionCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "klamm:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
}
