//go:build compat

package harness

import "fmt"

// LimitDescriptors has a Klamm run under ulimit -n, from its next start. It sets the hard limit too, to which Go would
// raise the soft one.
func (b *Broker) LimitDescriptors(n int) {
	l := b.launcher.(*klammLauncher)
	l.binary, l.args = "sh", append([]string{"-c", fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, n), l.binary}, l.args...)
}
