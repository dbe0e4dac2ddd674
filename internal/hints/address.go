package hints

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/wire"
)

// isWork leaves out what a client sends to a bootstrap server.
func isWork(key kmsg.Key) bool {
	return !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.Metadata, kmsg.FindCoordinator}, key)
}

// arrivals are the clients that need no hint about addresses.
type arrivals struct {
	mu      sync.Mutex
	clients map[client]bool
}

func (a *arrivals) came(c client) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.clients == nil {
		a.clients = map[client]bool{}
	}
	if len(a.clients) < maxWatched {
		a.clients[c] = true
	}
}

// missing says no when it cannot tell.
func (a *arrivals) missing(c client) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.clients[c] && len(a.clients) < maxWatched
}

// watchAddresses waits for a client that was sent to another address than the one that it reached.
func (h *Hints) watchAddresses(call *wire.Call, req *kmsg.MetadataRequest, reply wire.Reply) {
	resp, ok := reply.Response.(*kmsg.MetadataResponse)
	reached, err := netip.ParseAddrPort(call.LocalAddr.String())
	if !ok || err != nil || call.Noted || len(resp.Brokers) == 0 ||
		slices.ContainsFunc(resp.Brokers, func(b kmsg.MetadataResponseBroker) bool { return sameAddress(b, reached) }) {
		return
	}
	c, listener := clientOf(call), call.Listener
	about := subject{kind: "advertised-address", name: c.String()}
	if req.Topics == nil { // a listing, which needs no other connection
		call.Noted = true
		h.cancel(about)
		return
	}
	told := net.JoinHostPort(resp.Brokers[0].Host, strconv.Itoa(int(resp.Brokers[0].Port)))
	needed := neededBrokers(resp)
	h.later(about, func(brokers local.Brokers) bool {
		if h.arrivals.missing(c) && !slices.ContainsFunc(needed, func(id int32) bool { return !brokers.Has(id) }) {
			h.give(about, fmt.Sprintf("Client %s reached %s, was told that the broker is at %s, and has sent no work since.", c, reached, told),
				fmt.Sprintf("If it cannot connect, give listener %s an address in advertised.listeners that works from where the client runs. "+
					"Clients inside and outside a container network need a listener each.", listener))
		}
		return false
	})
}

func sameAddress(b kmsg.MetadataResponseBroker, reached netip.AddrPort) bool {
	host := reached.Addr().Unmap()
	return b.Port == int32(reached.Port()) && (b.Host == host.String() || b.Host == "localhost" && host.IsLoopback())
}

// neededBrokers are those that the client may go to next.
func neededBrokers(resp *kmsg.MetadataResponse) (ids []int32) {
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if !slices.Contains(ids, p.Leader) {
				ids = append(ids, p.Leader)
			}
		}
	}
	if ids != nil {
		return ids
	}
	for _, b := range resp.Brokers {
		ids = append(ids, b.NodeID)
	}
	return ids
}
