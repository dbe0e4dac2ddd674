//go:build compat && slow

package compat

import "testing"

func TestToolSetsDescribesAndDeletesQuotas(t *testing.T) {
	configs := toolOnNewBroker(t, "ConfigCommand")
	configs.run("--alter --user alice --add-config producer_byte_rate=1048576,consumer_byte_rate=2097152").is("Completed updating config for user alice.")
	configs.run("--alter --client-defaults --add-config producer_byte_rate=500000").is("Completed updating default config for clients in the cluster.")
	configs.run("--alter --ip 127.0.0.9 --add-config connection_creation_rate=10").is("Completed updating config for ip 127.0.0.9.")
	configs.fail("--alter --user alice --add-config producer_byte_rate=1.5").has("…producer_byte_rate must be a whole number…")
	configs.run("--alter --user alice --delete-config consumer_byte_rate").is("Completed updating config for user alice.")
	configs.run("--describe --entity-type users").is("Quota configs for user-principal 'alice' are producer_byte_rate=1048576.0")
	configs.run("--describe --client-defaults").is("Quota configs for the default client-id are producer_byte_rate=500000.0")
	configs.run("--describe --entity-type ips").is("Quota configs for ip '127.0.0.9' are connection_creation_rate=10.0")
}

func TestToolSetsDescribesAndDeletesSCRAMUsers(t *testing.T) {
	configs := toolOnNewBroker(t, "ConfigCommand")
	configs.run("--alter --user alice --add-config SCRAM-SHA-256=[iterations=8192,password=secret]").is("Completed updating config for user alice.")
	configs.run("--alter --user bob --add-config SCRAM-SHA-512=[password=secret]").is("Completed updating config for user bob.")
	configs.run("--describe --user bob").is("SCRAM credential configs for user-principal 'bob' are SCRAM-SHA-512=iterations=4096")
	configs.run("--alter --user bob --delete-config SCRAM-SHA-512").is("Completed updating config for user bob.")
	configs.run("--describe --entity-type users").is("SCRAM credential configs for user-principal 'alice' are SCRAM-SHA-256=iterations=8192")
}
