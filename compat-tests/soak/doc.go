// Package soak keeps a cluster under a light load in which everything comes and goes, and fails unless the brokers'
// memory, descriptors and goroutines stay flat.
package soak
