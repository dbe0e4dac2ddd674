// Package compat runs real clients and Kafka's own tools against the built
// binary. Its tests carry the build tag compat; see docs/testing.md.
//
// A test that starts its broker with harness.Serve also passes against the real
// Kafka. Records are judged by what another client reads, or by the files, and
// never by the broker's own code.
package compat
