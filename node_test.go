package klamm

import (
	"strings"
	"testing"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/metadata"
)

func TestBrokerThatLosesItsIDStopsAndSaysWhy(t *testing.T) {
	c, err := Start(t.Context(), Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Brokers: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	err = c.nodes[0].running().member.Commit(t.Context(), func(d *metadata.Draft) error {
		controller.Register(d, *d.Broker(2), -1) // as another process would
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if failure := <-c.Failed(); !strings.Contains(failure.Error(), "broker 2 cannot go on") || c.nodes[1].running() != nil {
		t.Errorf("got %v", failure)
	}
	if err := c.Restart(t.Context(), 2); err != nil {
		t.Error(err)
	}
}
