package zookeeper

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const defaultPort = "2181"

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// ParseConnect splits the value of zookeeper.connect. The chroot is empty or begins with a slash.
func ParseConnect(connect string) (servers []string, chroot string, err error) {
	if servers, chroot, err = parseConnect(connect); err != nil {
		err = fmt.Errorf("the ZooKeeper address %q is not HOST[:PORT][,HOST[:PORT]...][/chroot]: %w", connect, err)
	}
	return servers, chroot, err
}

func parseConnect(connect string) (servers []string, chroot string, err error) {
	if strings.Contains(connect, "://") {
		return nil, "", errors.New("it takes no scheme")
	}
	hosts, chroot, _ := strings.Cut(connect, "/")
	for host := range strings.SplitSeq(hosts, ",") {
		server, err := parseServer(strings.TrimSpace(host))
		if err != nil {
			return nil, "", err
		}
		servers = append(servers, server)
	}
	if chroot = strings.TrimSuffix(strings.TrimSpace(chroot), "/"); chroot == "" {
		return servers, "", nil
	}
	if strings.Contains(chroot, ",") {
		return nil, "", errors.New("the chroot comes once, after the last host")
	}
	if !validPath(chroot) {
		return nil, "", fmt.Errorf("the chroot %q is no path of a znode", "/"+chroot)
	}
	return servers, "/" + chroot, nil
}

func parseServer(server string) (string, error) {
	if server == "" {
		return "", errors.New("a host is missing")
	}
	withPort := server
	if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
		withPort += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(withPort)
	if err != nil {
		return "", err
	}
	host, port = strings.TrimSpace(host), strings.TrimSpace(port)
	if _, err := netip.ParseAddr(host); err != nil && !hostName.MatchString(host) {
		return "", fmt.Errorf("%q names no host", server)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", fmt.Errorf("the port of %q is not from 1 to 65535", server)
	}
	return net.JoinHostPort(host, port), nil
}

// validPath reports whether ZooKeeper takes a relative path.
func validPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return !strings.ContainsFunc(path, func(r rune) bool { return unicode.IsControl(r) || r >= 0xd800 })
}
