package klamm

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/netip"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/wire"
)

// limitConnections reads the limits for the listeners that are open, and looks up the hosts that they name.
func (b *broker) limitConnections(ctx context.Context) error {
	limits := wire.ConnectionLimits{
		Total: min(config.MaxConnections.Of(b.settings), disk.ClientDescriptors()), ByListener: map[string]int{},
		PerAddress: config.MaxConnectionsPerIP.Of(b.settings), ByAddress: map[netip.Addr]int{},
	}
	// As in Kafka, an only listener is not protected, or the limit would mean nothing.
	if len(b.listeners) > 1 && limits.Total < math.MaxInt32 {
		limits.Protected = b.peerListener
	}
	for _, l := range b.listeners {
		if config.MaxConnections.SetForListener(b.settings, l.Name) {
			limits.ByListener[l.Name] = config.MaxConnections.Of(b.settings.ForListener(l.Name))
		}
	}
	for host, count := range config.ConnectionOverrides.Of(b.settings) {
		addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		if err != nil {
			return fmt.Errorf("%s: %w", config.ConnectionOverrides.Name, err)
		}
		for _, address := range addresses {
			address = address.Unmap().WithZone("")
			limits.ByAddress[address] = max(limits.ByAddress[address], count)
		}
	}
	b.connections = &limits
	return nil
}
