package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/doctest"
)

func TestReferencePageListsEverySetting(t *testing.T) {
	synonyms := map[*Definition]bool{}
	var topics, brokers strings.Builder
	topics.WriteString("| Setting | Default | Broker's default | Meaning |\n|---|---|---|---|\n")
	var ignored []string
	for _, d := range Definitions(Topic) {
		var names []string
		for _, synonym := range d.Synonyms {
			synonyms[synonym] = true
			names = append(names, "`"+synonym.Name+"`")
		}
		if d.Ignored {
			ignored = append(ignored, "- `"+d.Name+"`: "+d.Help+"\n")
		} else {
			fmt.Fprintf(&topics, "| `%s` | %s | %s | %s |\n", d.Name, defaultCell(d), strings.Join(names, ", "), d.Help)
		}
	}
	brokers.WriteString("| Setting | Default | Meaning |\n|---|---|---|\n")
	for _, d := range Definitions(Broker) {
		if !synonyms[d] && !d.Ignored {
			fmt.Fprintf(&brokers, "| `%s` | %s | %s |\n", d.Name, defaultCell(d), d.Help)
		}
	}
	groups, ignoredOfGroups := "| Setting | Default | Meaning |\n|---|---|---|\n", []string{}
	for _, d := range Definitions(Group) {
		if d.Ignored {
			ignoredOfGroups = append(ignoredOfGroups, "`"+d.Name+"`")
		} else {
			groups += fmt.Sprintf("| `%s` | `%s` | %s |\n", d.Name, d.Synonyms[0].Name, d.Help)
		}
	}
	const page = "../../docs/configuration.md"
	doctest.Section(t, page, "broker settings", brokers.String())
	doctest.Section(t, page, "topic settings", topics.String())
	doctest.Section(t, page, "ignored topic settings", strings.Join(ignored, ""))
	doctest.Section(t, page, "group settings", groups)
	doctest.Section(t, page, "ignored group settings", strings.Join(ignoredOfGroups, ",\n")+".\n")
}

func defaultCell(d *Definition) string {
	switch {
	case d.Default == nil || *d.Default == "":
		return ""
	case *d.Default == never:
		return "no limit"
	}
	return "`" + *d.Default + "`"
}
