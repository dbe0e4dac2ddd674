package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm/klamm/internal/dialect/tools"
	"github.com/klamm/klamm/internal/promise"
)

func TestPromisedCommands(t *testing.T) {
	lines := spellings(rootCommand())
	var imitated strings.Builder
	list := tools.ListCommand()
	list.SetOut(&imitated)
	if err := list.RunE(list, nil); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(imitated.String()) {
		lines = append(lines, spellings(tools.Called(name))...)
	}
	promise.Keep(t, "../../internal/promise/commands.txt", lines)
}

// spellings lists a command and those below it, each with its aliases and every flag that it takes.
func spellings(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" is also "+alias)
	}
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
			}
		})
	}
	for _, child := range cmd.Commands() {
		lines = append(lines, spellings(child)...)
	}
	return lines
}
