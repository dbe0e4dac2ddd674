// Package suites runs other projects' own tests against Klamm.
//
// The tests need the build tags compat and slow: `make suites` runs them.
package suites
