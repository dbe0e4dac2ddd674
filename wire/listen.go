package wire

import (
	"errors"
	"net"
	"strconv"
	"strings"
)

// Listen opens the sockets for a host and port, all on one port. Port 0 picks a free one.
// Clients resolve localhost to either loopback address, so it gets both wherever the machine has IPv6.
func Listen(host string, port int) ([]net.Listener, error) {
	if !strings.EqualFold(host, "localhost") {
		listener, err := listen(host, port)
		if err != nil {
			return nil, err
		}
		return []net.Listener{listener}, nil
	}
	const tries = 10 // a port that is free on one address may be taken on the other
	for try := 1; ; try++ {
		v4, err := listen("127.0.0.1", port)
		if err != nil {
			return nil, err
		}
		v6, err := listen("::1", v4.Addr().(*net.TCPAddr).Port)
		if err == nil {
			return []net.Listener{v4, v6}, nil
		}
		if !hasIPv6() {
			return []net.Listener{v4}, nil
		}
		if err = errors.Join(err, v4.Close()); port != 0 || try == tries {
			return nil, err
		}
	}
}

func listen(host string, port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
}

func hasIPv6() bool {
	listener, err := listen("::1", 0)
	return err == nil && listener.Close() == nil
}
