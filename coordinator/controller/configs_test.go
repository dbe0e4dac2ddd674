package controller

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

func TestOnly10000GroupsHaveSettingsOfTheirOwn(t *testing.T) {
	broker, err := config.Startup(nil)
	if err != nil {
		t.Fatal(err)
	}
	const name = "consumer.heartbeat.interval.ms"
	d := metadata.Empty().Edit()
	for n := range 10_000 {
		d.PutGroupConfigs(fmt.Sprint(n), map[string]string{name: "6000"})
	}
	for group, want := range map[string]error{"0": nil, "new": kerr.PolicyViolation} {
		if err := AlterGroup(d, group, broker, Alteration{Edits: []config.Edit{{Name: name, Value: "7000"}}}); !errors.Is(err, want) {
			t.Errorf("group %s: got %v, want %v", group, err, want)
		}
	}
}
