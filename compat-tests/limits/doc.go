//go:build compat && slow

// Package limits presses a running broker, on its default settings, against its limits all at once. It must stay within
// a fixed amount of memory and go on serving a well-behaved client.
package limits
