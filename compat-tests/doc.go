// Package compat runs real clients and Kafka's own tools against the built
// binary. Its tests carry the build tag compat; see docs/testing.md.
//
// Every test also passes against the real Kafka, and shares no code with the
// broker: records are judged by what another client reads, or by the files.
package compat
