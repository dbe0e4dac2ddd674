package peer_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
)

// imageWith has brokers 1 and 2 at one address.
func imageWith(clusterID, addr string) *metadata.Image {
	d, at := metadata.Empty().Edit(), netip.MustParseAddrPort(addr)
	d.PutCluster(metadata.Cluster{ID: clusterID})
	for id := int32(1); id <= 2; id++ {
		d.PutBroker(metadata.Broker{Incarnation: metadata.Incarnation{ID: id}, Endpoints: []metadata.Endpoint{{Host: at.Addr().String(), Port: int32(at.Port())}}})
	}
	return &d.Image
}

func startBroker(t *testing.T) (b *brokertest.Broker, clusterID string) {
	b = brokertest.Start(t, nil)
	return b, *brokertest.Call[*kmsg.MetadataResponse](b.Dial(), &kmsg.MetadataRequest{Version: 12}).ClusterID
}

func TestAnotherBrokerAtTheAddressIsRefused(t *testing.T) {
	b, clusterID := startBroker(t)
	for cluster, id := range map[string]int32{clusterID: 2, "another": 1} {
		if _, err := new(peer.Dialer).Dial(t.Context(), imageWith(cluster, b.Addr), id, time.Minute); err == nil || !strings.Contains(err.Error(), "check advertised.listeners") {
			t.Errorf("broker %d of cluster %s: %v", id, cluster, err)
		}
	}
}

func TestIdleConnectionEndsWithItsBrokerOrItsContext(t *testing.T) {
	b, clusterID := startBroker(t)
	for _, end := range []func(context.CancelFunc){func(cancel context.CancelFunc) { cancel() }, func(context.CancelFunc) { b.Stop() }} {
		ctx, cancel := context.WithCancel(t.Context())
		conn, err := new(peer.Dialer).Dial(ctx, imageWith(clusterID, b.Addr), 1, time.Minute)
		if err == nil {
			err = conn.Idle(time.Millisecond)
		}
		if err != nil {
			t.Fatal(err)
		}
		if end(cancel); conn.Idle(30*time.Second) == nil {
			t.Error("it stayed open")
		}
		conn.Close()
		cancel()
	}
}

func TestServerThatIsSilentOrNoBrokerIsAnError(t *testing.T) {
	dial := func(greeting string, timeout time.Duration) error {
		server, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		go func() {
			if conn, err := server.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
		_, err = new(peer.Dialer).Dial(t.Context(), imageWith("id", server.Addr().String()), 1, timeout)
		return err
	}
	if err := dial("", 20*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("silence gave %v", err)
	}
	if err := dial("HTTP/1.1 400 Bad Request\r\n", time.Minute); err == nil || !strings.Contains(err.Error(), "does not answer as a Kafka broker") {
		t.Errorf("a web server gave %v", err)
	}
}
