//go:build !linux

package disk

import "net"

func (Range) sendDirect(net.Conn, []byte) (int, error) { return 0, nil }
