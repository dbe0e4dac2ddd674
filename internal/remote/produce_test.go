package remote_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/remote"
)

func TestLineAbove96MiBStopsTheProduction(t *testing.T) {
	c, err := remote.Connect(t.Context(), remote.Target{Bootstrap: brokertest.Start(t, nil).Addr, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	err = c.Produce(t.Context(), remote.Production{Topic: "t", Partition: "hash"}, bytes.NewReader(make([]byte, 96<<20+1)), nil)
	if !strings.Contains(fmt.Sprint(err), "a line is longer than 96 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestLineThatIsCutShortIsNoRecord(t *testing.T) {
	c, err := remote.Connect(t.Context(), remote.Target{Bootstrap: startBroker(t).Addr, Timeout: time.Minute})
	must(t, err)
	defer c.Close()
	silent, end := io.Pipe()
	defer end.Close()
	broken := errors.New("the disk has failed")
	for name, input := range map[string]struct {
		rest    io.Reader
		records int
		err     error
	}{
		"the end of the input": {strings.NewReader(""), 2, nil},
		"an interrupt":         {silent, 1, nil},
		"a failed read":        {iotest.ErrReader(broken), 1, broken},
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		records := 0
		err := c.Produce(ctx, remote.Production{Topic: "t"}, io.MultiReader(strings.NewReader("whole\npa"), input.rest), func(remote.Produced) {
			if records++; input.rest == silent {
				interrupt()
			}
		})
		if interrupt(); records != input.records || !errors.Is(err, input.err) {
			t.Errorf("after %s: %d records and %v, want %d and %v", name, records, err, input.records, input.err)
		}
	}
}
