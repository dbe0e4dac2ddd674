//go:build compat

package parity

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/doctest"
)

func (r versionRange) String() string {
	if r.min == r.max {
		return fmt.Sprint(r.min)
	}
	return fmt.Sprintf("%d to %d", r.min, r.max)
}

func TestTheCompatibilityPageIsCurrent(t *testing.T) {
	const page = "../../docs/compatibility.md"
	served := begin(t).pair.served
	var apis, listed strings.Builder
	var missing []string
	apis.WriteString("| Key | API | Klamm | Kafka 4.4 |\n|---|---|---|---|\n")
	for _, key := range slices.Sorted(maps.Keys(served[kafka])) {
		if versions, ok := served[klamm][key]; ok {
			fmt.Fprintf(&apis, "| %d | %s | %v | %v |\n", key, key.Name(), versions, served[kafka][key])
		} else {
			missing = append(missing, key.Name())
		}
	}
	listed.WriteString("| Kafka | Klamm | Why |\n|---|---|---|\n")
	for _, d := range differences {
		fmt.Fprintf(&listed, "| %s | %s | %s |\n", d.kafka, d.klamm, d.why)
	}
	doctest.Section(t, page, "apis", apis.String())
	doctest.Section(t, page, "missing apis", strings.Join(missing, ",\n")+".\n")
	doctest.Section(t, page, "differences", listed.String())
}
