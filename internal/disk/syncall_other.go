//go:build !linux

package disk

import "errors"

func (osFS) SyncAll([]string) error { return errors.ErrUnsupported }
