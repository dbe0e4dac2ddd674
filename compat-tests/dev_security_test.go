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
	binary, err := harness.Binary()
	if err != nil {
		t.Fatal(err)
	}
	dev, err := harness.Command{Name: binary, Args: []string{
		"dev", "--brokers", "2", "--port", "0", "--http", "", "--topic", "orders:1:2", "--tls", "--user", `al ice:it's "$HOME" \ é`,
	}}.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := dev.Stop(); err != nil || strings.Contains(dev.Output().Stderr, "HOME") {
			t.Errorf("it ends with %v, or has logged the password", err)
		}
	}()
	if _, err := dev.AwaitLine(harness.Context(t), "sasl.jaas.config"); err != nil {
		t.Fatal(err)
	}
	printed := func(client string) string {
		_, rest, _ := strings.Cut(dev.Output().Stdout, "# "+client+"\n")
		section, _, _ := strings.Cut(rest, "\n\n")
		return section + "\n"
	}
	file := func(client string) string {
		path := filepath.Join(t.TempDir(), client)
		if err := os.WriteFile(path, []byte(printed(client)), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	addrs, _ := dev.AwaitLine(harness.Context(t), harness.ReadyPrefix)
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
