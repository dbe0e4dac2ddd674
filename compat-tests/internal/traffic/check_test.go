//go:build compat

package traffic

import (
	"slices"
	"strings"
	"testing"
)

func TestTheCheckerFindsEachKindOfHarm(t *testing.T) {
	log := func(values ...string) (records []Record) {
		for i, v := range values {
			records = append(records, Record{Position: Position{Offset: int64(i)}, Value: v})
		}
		return records
	}
	sound := log("1.0", "1.1", "2.0")
	for _, c := range []struct {
		log, read []Record
		want      string
	}{
		{sound, sound, ""},
		{log("1.0", "1.1"), nil, "lost: 2.0"},
		{log("1.0", "1.1", "2.0", "1.1"), nil, "duplicated: 1.1"},
		{log("1.1", "1.0", "2.0"), nil, "reordered: 1.0"},
		{log("1.0", "2.0", "1.1"), nil, "moved: 2.0"},
		{log("1.0", "1.1", "2.0", "3.0"), nil, `never acknowledged: "3.0"`},
		{sound, sound[:2], "unread"},
		{sound, sound[1:], "misread"},
		{sound, append(log("1.0"), sound...), "misread"},
		{sound, log("1.0", "1.1", "2.0", "2.1"), "misread"},
		{sound, append(log("1.0", "1.1", "2.0"), Record{Position: Position{Partition: 1}}), "misread"},
	} {
		err := History{
			Acknowledged: map[string]*Position{"1.0": nil, "1.1": nil, "2.0": {Offset: 2}},
			Log:          c.log, Read: map[string][]Record{"reader": c.read},
		}.Check()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("log %v, read as %v: got %v, want %q", c.log, c.read, err, c.want)
		}
	}
}

func TestAReaderMayGoBackOnlyToWhatWasCommitted(t *testing.T) {
	log := []Record{{Value: "1.0"}, {Position: Position{Offset: 1}, Value: "1.1"}}
	for from, allowed := range []bool{false, true} {
		err := History{
			Acknowledged: map[string]*Position{"1.0": nil, "1.1": nil}, Committed: map[int32]int64{0: 1},
			Log: log, Read: map[string][]Record{"reader": slices.Concat(log, log[from:])},
		}.Check()
		if (err == nil) != allowed {
			t.Errorf("reading again from %d: %v", from, err)
		}
	}
}
