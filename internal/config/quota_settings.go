package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Limits on connections.
var (
	MaxConnections = broker("max.connections", intFrom(0), "2147483647",
		"The most connections; further ones wait. One listener's own limit is listener.name.NAME.max.connections.")
	MaxConnectionsPerIP = broker("max.connections.per.ip", intFrom(0), "2147483647", "The most connections from one address; further ones are closed.")
	ConnectionOverrides = broker("max.connections.per.ip.overrides", countsByHost, "", "Other limits for some addresses, as HOST:COUNT,HOST:COUNT.")
)

var (
	quotaWindows = broker("quota.window.num", intFrom(1), "11", "A client that has rested may use its quota for one fewer than so many windows at once, and at least for one.")
	quotaWindow  = broker("quota.window.size.seconds", duration(Int, time.Second, 1), "1", "The length of each of the quota.window.num windows.")
)

// QuotaBurst is how much time's worth of its quota a client may use at once.
func QuotaBurst(v Values) time.Duration {
	window := quotaWindow.Of(v)
	return window * min(time.Duration(max(quotaWindows.Of(v)-1, 1)), Forever/window)
}

var countsByHost = kind[map[string]int]{typ: String, parse: func(text string) (map[string]int, error) {
	counts := map[string]int{}
	for _, item := range splitList(strings.TrimSuffix(text, ",")) {
		colon := strings.LastIndex(item, ":") // an IPv6 address has others
		if colon < 1 {
			return nil, errors.New("each item must be HOST:COUNT")
		}
		count, err := intFrom(0).parse(strings.TrimSpace(item[colon+1:]))
		if err != nil {
			return nil, fmt.Errorf("the count in %q: %w", item, err)
		}
		counts[strings.Trim(item[:colon], "[] ")] = count
	}
	return counts, nil
}}
