// Package chaos harms a cluster of real processes at random while real clients use it, and checks their history.
//
// A run is a series of rounds. In each, up to three faults overlap; then all are healed, and the cluster must get every
// replica back in sync and serve every client. At most one broker loses data in a round, which is what three replicas
// with min.insync.replicas=2 promise to survive. The seed fixes the faults and their times, but not how processes race.
package chaos
