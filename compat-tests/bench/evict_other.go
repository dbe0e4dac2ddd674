//go:build compat && !linux

package main

import (
	"errors"
	"os"
)

func evict(*os.File) error { return errors.ErrUnsupported }
