// Package suites runs other projects' own tests against three brokers.
//
// The tests need the build tags compat and slow: `make suites` runs them.
package suites
