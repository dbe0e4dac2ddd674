//go:build compat

// Package badinput sends a running broker what no client should. Each bad input must get Kafka's error or a closed
// connection, and one line in the log that names its cause, while other clients are served in bounded memory.
package badinput
