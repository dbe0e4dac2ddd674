//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestTheSettingsThatDevPrintsLetClientsIn(t *testing.T) {
	dev := harness.Background(t, harness.KlammCommand(t,
		"dev", "--brokers", "2", "--port", "0", "--http", "", "--topic", "orders:1:2", "--tls", "--user", `al ice:it's "$HOME" \ é`))
	defer func() {
		if err := dev.Stop(); err != nil || strings.Contains(dev.Output().Stderr, "HOME") {
			t.Errorf("it ends with %v, or has logged the password", err)
		}
	}()
	_, err := dev.AwaitLine(harness.Context(t), "sasl.jaas.config")
	must(t, err)
	printed := func(client string) string {
		_, rest, _ := strings.Cut(dev.Output().Stdout, "# "+client+"\n")
		section, _, _ := strings.Cut(rest, "\n\n")
		return section + "\n"
	}
	file := func(client string) string {
		path := filepath.Join(t.TempDir(), client)
		must(t, os.WriteFile(path, []byte(printed(client)), 0o600))
		return path
	}
	addrs, err := dev.AwaitLine(harness.Context(t), harness.ReadyPrefix)
	must(t, err)
	for _, command := range []harness.Command{
		{Name: "sh", Args: []string{"-c", printed("kcat")}},
		harness.Kcat("-F", file("librdkafka"), "-L"),
		harness.Tool("TopicCommand", "--bootstrap-server", addrs, "--command-config", file("Java"), "--list"),
	} {
		if listing := harness.Run(t, command).Stdout; !strings.Contains(listing, "orders") {
			t.Errorf("%s printed %q", command.Name, listing)
		}
	}
}
