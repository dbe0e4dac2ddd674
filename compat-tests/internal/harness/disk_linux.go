//go:build compat

package harness

import "golang.org/x/sys/unix"

// FillDisk makes every write to a file fail, until the broker's next start.
func (b *Broker) FillDisk() error {
	return unix.Prlimit(b.process().ID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil)
}
