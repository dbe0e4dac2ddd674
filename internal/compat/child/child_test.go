//go:build unix

package child

import (
	"fmt"
	"strings"
	"testing"
)

func TestOutputOfAProcessIsBounded(t *testing.T) {
	p, err := Start("seq 10000 >&2; head -c 67108865 /dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	_, err = p.Next(t.Context())
	if p.Kill(); !strings.Contains(fmt.Sprint(err), "a line of more than 64 MiB") {
		t.Errorf("got %v", err)
	}
	if text := p.Stderr(); len(text) != 8<<10 || !strings.Contains(text, "\n10000\n") {
		t.Errorf("kept %d bytes of its errors, from %.20q", len(text), text)
	}
}
