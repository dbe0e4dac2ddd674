//go:build compat

// Package harness runs brokers and clients as separate processes, for the
// compatibility tests and the benchmark.
//
// A [Broker] is the built klamm binary or the real Kafka, on a loopback port
// and in a temporary folder of its own. A [Cluster] is several, with a real
// ZooKeeper for Klamm. A [Command] is any other program: kcat,
// one of Kafka's tools, a Java client.
//
// No process outlives the program that started it, even if that program is
// killed, and neither do its children. A missing tool is an error, never a
// reason to skip; `make tools` installs them all.
package harness
