package scenario

import (
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/compat/protocol"
)

func TestWhatAClientSendsBackIsBounded(t *testing.T) {
	for times, records := range map[int][]protocol.Record{200: make([]protocol.Record, 1000), 128: {{Topic: strings.Repeat("x", 1<<20)}}} {
		var b budget
		for n := 1; n <= times+1; n++ {
			if err := b.spend(records); (err != nil) != (n > times) {
				t.Fatalf("%d times %d records: %v", n, len(records), err)
			}
		}
	}
	if got := len(shorten(strings.Repeat("x", 2001))); got != 2000 {
		t.Errorf("a note has %d characters", got)
	}
}
