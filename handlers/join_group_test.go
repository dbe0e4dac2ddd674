package handlers

import (
	"net"
	"net/netip"
	"testing"
)

func TestMemberHostIsSpelledAsInJava(t *testing.T) {
	for addr, want := range map[string]string{
		"10.0.0.1:5":          "/10.0.0.1",
		"[::ffff:10.0.0.1]:5": "/10.0.0.1",
		"[::1]:5":             "/0:0:0:0:0:0:0:1",
		"[2001:db8::a0]:5":    "/2001:db8:0:0:0:0:0:a0",
	} {
		if got := memberHost(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(addr))); got != want {
			t.Errorf("%s is %q, want %q", addr, got, want)
		}
	}
}
