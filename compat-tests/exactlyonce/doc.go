// Package exactlyonce tests transactions and the consumer protocol of Kafka 4 with whole applications, on one broker
// and on three, while applications and brokers are killed.
//
// The tests need the build tags compat and slow. docs/testing.md lists their make targets.
package exactlyonce
