package zookeeper

import (
	"strings"
	"testing"
)

func TestConnectStrings(t *testing.T) {
	for connect, want := range map[string]string{
		"zk":                         "zk:2181",
		"zk/":                        "zk:2181",
		"a:1 , b_2 ,c.d:3 /x/y/":     "a:1,b_2:2181,c.d:3/x/y",
		"[::1],[::1]:7,127.0.0.1/up": "[::1]:2181,[::1]:7,127.0.0.1:2181/up",
	} {
		servers, chroot, err := parseConnect(connect)
		if got := strings.Join(servers, ",") + chroot; got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", connect, got, err, want)
		}
	}
}

func TestMalformedConnectStringsSayWhy(t *testing.T) {
	for connect, want := range map[string]string{
		"":             "a host is missing",
		"/chroot":      "a host is missing",
		"a,,b":         "a host is missing",
		":2181":        "names no host",
		"a b":          "names no host",
		"a:":           "the port",
		"a:0":          "the port",
		"a:65536":      "the port",
		"a:1:2":        "too many colons",
		"zk://a":       "no scheme",
		"a/x,b/x":      "after the last host",
		"a/x//y":       "no path of a znode",
		"a/x/..":       "no path of a znode",
		"a/nul\x00led": "no path of a znode",
	} {
		if _, _, err := parseConnect(connect); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", connect, err, want)
		}
	}
}
