package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
)

func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().Bool("json", false, "print JSON, for scripts")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool { return cmd.Flag("json").Value.String() == "true" }

func printJSON(cmd *cobra.Command, value any) error {
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

// show prints the value for a script, or the table for a person.
func show(cmd *cobra.Command, value any, table plain.Table) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, value)
	}
	return table.Write(cmd.OutOrStdout())
}
