//go:build compat

package proctest

import (
	"net"
	"path/filepath"
	"runtime"
)

// InstallHint ends the error about a missing tool.
const InstallHint = "`make tools` installs it"

// QuickJVM is the flags of a JVM that starts cheaply.
var QuickJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// Root returns the folder that holds go.mod.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// InTools returns a path below the folder that `make tools` fills.
func InTools(name string) string { return filepath.Join(Root(), ".tools", name) }

// FreeAddrs returns n different loopback addresses that nobody listens on.
func FreeAddrs(n int) ([]string, error) {
	var addrs []string
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held to the end, or the same port could come twice
		addrs = append(addrs, listener.Addr().String())
	}
	return addrs, nil
}
