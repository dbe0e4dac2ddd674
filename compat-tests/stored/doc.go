// Package stored opens what earlier builds have stored, and finds it whole.
//
// Each sample in testdata is an archive of data folders, with ZooKeeper's tree for a cluster, and a list of what
// clients could see before the brokers stopped. A sample never changes. The tests need the build tag compat.
package stored
