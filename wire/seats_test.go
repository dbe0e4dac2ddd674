package wire

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
)

func limitedRig(t *testing.T, limits ConnectionLimits) *rig {
	r := newRig(t, answer)
	r.seats.limits = &limits
	return r
}

func (r *rig) takeSeat(listener, address string) (*seat, error) {
	return r.seats.take(r.ctx, listener, &net.TCPAddr{IP: net.ParseIP(address)})
}

// arrive returns where a new connection's seat comes, once it has one.
func (r *rig) arrive(listener string) chan *seat {
	seated := make(chan *seat, 1)
	go func() {
		if taken, err := r.takeSeat(listener, "192.0.2.1"); err == nil {
			seated <- taken
		}
	}()
	synctest.Wait()
	return seated
}

func TestConnectionsWaitForTheBrokersAndTheListenersLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limitedRig(t, ConnectionLimits{Total: 2, ByListener: map[string]int{"A": 1}, PerAddress: 9})
		a1, a2, b1, b2 := r.arrive("A"), r.arrive("A"), r.arrive("B"), r.arrive("B")
		if len(a2)+len(b2) > 0 {
			t.Fatal("a connection got past a limit")
		}
		r.seats.leave(<-b1)
		if synctest.Wait(); len(a2) != 0 || len(b2) != 1 {
			t.Fatal("the room did not go to the listener that may use it")
		}
		r.seats.leave(<-a1)
		<-a2
		if log := r.logged(); !strings.Contains(log, "(max.connections, or ulimit -n)") || !strings.Contains(log, "(listener.name.NAME.max.connections)") {
			t.Errorf("logged %s", log)
		}
	})
}

func TestLeastRecentlyUsedConnectionGivesWayToTheProtectedListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limitedRig(t, ConnectionLimits{Total: 3, ByListener: map[string]int{"PEERS": 4}, Protected: "PEERS", PerAddress: 9})
		peer, busy, silent := <-r.arrive("PEERS"), r.dial(), r.dial()
		busy.send(heartbeat(1))
		busy.expect(t, 1)
		<-r.arrive("PEERS")
		if _, open := <-silent.answers; open {
			t.Fatal("the silent connection got an answer")
		}
		busy.send(heartbeat(2))
		busy.expect(t, 2)
		<-r.arrive("PEERS")
		<-r.arrive("PEERS") // though nobody is left to give way
		if peer.ctx.Err() != nil || len(r.arrive("PEERS")) > 0 {
			t.Error("the protected listener lost a connection, or passed its own limit")
		}
	})
}

func TestAddressWithTooManyConnectionsIsRefusedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := limitedRig(t, ConnectionLimits{Total: 99, PerAddress: 2, ByAddress: map[netip.Addr]int{
			netip.MustParseAddr("192.0.2.2"): 3, netip.MustParseAddr("2001:db8::1"): 0,
		}})
		var seated []*seat
		for address, want := range map[string]int{"192.0.2.1": 2, "192.0.2.2": 3, "192.0.2.3": 2, "2001:db8::1": 0} {
			for i := range 5 {
				taken, err := r.takeSeat([]string{"A", "B"}[i%2], address)
				if refused := errors.Is(err, errTooManyFromAddress); refused != (i >= want) {
					t.Fatalf("connection %d of %s got %v", i+1, address, err)
				} else if !refused {
					seated = append(seated, taken)
				}
			}
		}
		if log := r.logged(); strings.Count(log, "max.connections.per.ip") != 13 || !strings.Contains(log, "client=192.0.2.1 limit=2") {
			t.Errorf("logged %s", log)
		}
		for _, taken := range seated {
			r.seats.leave(taken)
		}
		if len(r.seats.byAddress)+len(r.seats.taken) > 0 {
			t.Errorf("still counted: %v", r.seats.byAddress)
		}
	})
}
