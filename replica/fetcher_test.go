package replica

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
)

// imageWithBrokerThatHangsUp has a broker 1 that closes every connection at once.
func imageWithBrokerThatHangsUp(t *testing.T) *metadata.Image {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	d := metadata.Empty().Edit()
	d.PutBroker(metadata.Broker{
		Incarnation: metadata.Incarnation{ID: 1, Epoch: 1},
		Endpoints:   []metadata.Endpoint{{Host: "127.0.0.1", Port: int32(listener.Addr().(*net.TCPAddr).Port)}},
	})
	return &d.Image
}

func TestUnreachableLeaderIsLoggedOnceHoweverLongATryTakes(t *testing.T) {
	image := imageWithBrokerThatHangsUp(t)
	for _, try := range []time.Duration{0, 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var logged strings.Builder
			m := &Manager{logger: slog.New(slog.NewTextHandler(&logged, nil)), dialer: peer.Dialer{TLS: func(host string) *tls.Config {
				time.Sleep(try) // as when a firewall drops the packets
				return &tls.Config{ServerName: host}
			}}}
			m.image.Store(image)
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
			defer cancel()
			(&fetcher{manager: m, leader: 1}).run(ctx)
			if n := strings.Count(logged.String(), "cannot fetch from a leader"); n != 1 {
				t.Errorf("with tries of %v it was logged %d times", try, n)
			}
		})
	}
}
