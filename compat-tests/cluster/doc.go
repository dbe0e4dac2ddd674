// Package cluster tests three broker processes on a real ZooKeeper, with real clients, while parts of it fail.
//
// The tests need the build tag compat, and all but one the tag slow as well: `make test-cluster` runs them.
package cluster
