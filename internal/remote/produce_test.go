package remote_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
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
