package checkpoint

import (
	"maps"
	"testing"
)

func TestOffsetsHaveKafkasLayout(t *testing.T) {
	offsets := map[Partition]int64{{"b", 0}: 7, {"a-1", 12}: 1 << 40}
	const text = "0\n2\na-1 12 1099511627776\nb 0 7\n"
	if got := string(EncodeOffsets(offsets)); got != text {
		t.Errorf("got %q, want %q", got, text)
	}
	if got, err := DecodeOffsets([]byte(text)); err != nil || !maps.Equal(got, offsets) {
		t.Errorf("got %v and %v", got, err)
	}
	bad := []string{"1\n0\n", "0\n1\na 0\n", "0\n1\na 0 -1\n", "0\n1\na x 1\n", "0\n0\na 0 1\n"}
	for i := range text {
		bad = append(bad, text[:i])
	}
	for _, garbled := range bad {
		if _, err := DecodeOffsets([]byte(garbled)); err == nil {
			t.Errorf("%q was believed", garbled)
		}
	}
}

func TestFolderNamesEndWithThePartition(t *testing.T) {
	if got, ok := ParsePartition("a-1--20"); got != (Partition{"a-1-", 20}) || !ok {
		t.Errorf("got %v", got)
	}
	for _, name := range []string{"", "7", "-7", "a-", "a-07", "a-+7", "a-2147483648", "metadata.db", "a-0.bak"} {
		if _, ok := ParsePartition(name); ok {
			t.Errorf("%q was taken for a partition", name)
		}
	}
}
