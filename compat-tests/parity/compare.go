//go:build compat

package parity

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// compare returns a line for each mismatch, as "API.Field[element].Field: Kafka's value -> Klamm's".
// A nil response is a closed connection.
func compare(key kmsg.Key, views [2]view, responses [2]kmsg.Response) []string {
	if responses[kafka] == nil || responses[klamm] == nil {
		outcome := map[bool]string{true: "hang-up", false: "answer"}
		return mismatches(key.Name(), outcome[responses[kafka] == nil], outcome[responses[klamm] == nil], twins{})
	}
	var trees [2]any
	for side, resp := range responses {
		trees[side] = views[side].of("", reflect.ValueOf(resp))
	}
	return mismatches(key.Name(), trees[kafka], trees[klamm], views[kafka].twins)
}

func mismatches(path string, ofKafka, ofKlamm any, ids twins) (lines []string) {
	ofKafka, ofKlamm = emptyBeside(ofKafka, ofKlamm), emptyBeside(ofKlamm, ofKafka)
	switch a := ofKafka.(type) {
	case tree:
		if b, ok := ofKlamm.(tree); ok {
			both := maps.Clone(a)
			maps.Copy(both, b)
			for _, name := range slices.Sorted(maps.Keys(both)) {
				lines = append(lines, mismatches(path+name, a[name], b[name], ids)...)
			}
			return lines
		}
	case id:
		if b, ok := ofKlamm.(id); ok && ids.match(a, b) {
			return nil
		}
	case string:
		if a == ofKlamm {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s: %.200s -> %.200s", path, spelled(ofKafka), spelled(ofKlamm))}
}

// emptyBeside takes null for an empty list where the other side has elements, so that a mismatch names each of them.
func emptyBeside(node, other any) any {
	if elements, ok := other.(tree); ok && len(elements) > 0 && node == "null" {
		return tree{}
	}
	return node
}

func spelled(node any) string {
	switch node := node.(type) {
	case tree:
		if len(node) == 0 {
			return "empty"
		}
		return "present"
	case id:
		if node.none() {
			return "none"
		}
		return fmt.Sprintf("id %v", node.value)
	case string:
		return node
	}
	return "absent"
}

// brief quotes the start of a request or response.
func brief(message any) string {
	text, _ := json.Marshal(message)
	return fmt.Sprintf("%.600s", text)
}
