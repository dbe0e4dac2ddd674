package network

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
)

func TestCutStopsOneBrokerInEitherDirectionUntilHealed(t *testing.T) {
	broker := brokertest.Start(t, nil)
	n := New()
	defer n.Close()
	n.Route(1, broker.Addr)
	entrance, err := n.Entrance(1, BrokerOrClient)
	if err != nil {
		t.Fatal(err)
	}
	at := netip.MustParseAddrPort(entrance)
	d := metadata.Empty().Edit()
	d.PutCluster(metadata.Cluster{ID: *brokertest.Call[*kmsg.MetadataResponse](broker.Dial(), &kmsg.MetadataRequest{Version: 12}).ClusterID})
	d.PutBroker(metadata.Broker{Incarnation: metadata.Incarnation{ID: 1}, Endpoints: []metadata.Endpoint{{Host: "127.0.0.1", Port: int32(at.Port())}}})
	call := func(from int32, timeout time.Duration) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err := peer.Dialer{Self: from}.Dial(ctx, &d.Image, 1, timeout)
		return err
	}

	for _, link := range []Link{{2, 1}, {1, 2}} {
		heal := n.Cut(link)
		if err := call(2, 200*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("across the cut %v: %v", link, err)
		}
		if err := call(3, time.Minute); err != nil {
			t.Errorf("beside the cut %v: %v", link, err)
		}
		heal()
		if err := call(2, time.Minute); err != nil {
			t.Errorf("after the cut %v: %v", link, err)
		}
	}
}
