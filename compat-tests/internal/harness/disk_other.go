//go:build compat && !linux

package harness

import "errors"

// FillDisk needs Linux.
func (*Broker) FillDisk() error { return errors.ErrUnsupported }
