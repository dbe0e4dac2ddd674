package klamm_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
)

func heardOn(c *brokertest.Conn) *brokertest.Conn {
	brokertest.Call[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
	return c
}

func TestConnectionBeyondItsAddressesLimitIsClosed(t *testing.T) {
	for _, settings := range []map[string]string{
		{"max.connections.per.ip": "2"},
		{"max.connections.per.ip": "0", "max.connections.per.ip.overrides": "[::1]:9, 127.0.0.1:2"},
		{"max.connections.per.ip.overrides": "localhost:2"},
	} {
		b := brokertest.Start(t, settings)
		first := heardOn(b.Dial())
		heardOn(b.Dial())
		b.Dial().ExpectHangup()
		if heardOn(first); !strings.Contains(b.Log(), "its address has too many") {
			t.Errorf("with %v it logged %s", settings, b.Log())
		}
	}
}

func TestRefusedConnectionsCannotFloodTheLog(t *testing.T) {
	b := brokertest.Start(t, map[string]string{"max.connections.per.ip": "1"})
	heardOn(b.Dial())
	const refusals = 2000
	for range refusals {
		c := b.Dial()
		c.ExpectHangup()
		c.Close()
	}
	if lines := strings.Count(b.Log(), "its address has too many"); lines == 0 || lines > refusals*3/4 {
		t.Errorf("%d refusals drew %d lines", refusals, lines)
	}
}

func TestConnectionBeyondTheLimitIsServedOnceAnotherCloses(t *testing.T) {
	for _, setting := range []string{"max.connections", "listener.name.plaintext.max.connections"} {
		b := brokertest.Start(t, map[string]string{setting: "1"})
		first, second := heardOn(b.Dial()), b.Dial()
		second.Send(&kmsg.ApiVersionsRequest{})
		for deadline := time.Now().Add(30 * time.Second); !strings.Contains(b.Log(), "new connections wait"); heardOn(first) {
			if time.Now().After(deadline) {
				t.Fatalf("with %s the second connection does not wait", setting)
			}
		}
		first.Close()
		second.Receive()
		b.Dial() // one that still waits must not hold up the stop
	}
}

func TestBadConnectionLimitsStopTheStart(t *testing.T) {
	for _, c := range [][3]string{
		{"max.connections.per.ip", "0", "nobody could connect"},
		{"max.connections.per.ip.overrides", "127.0.0.1", "HOST:COUNT"},
		{"max.connections.per.ip.overrides", "127.0.0.1:many", "whole number"},
		{"listener.name.plaintext.max.connections", "-1", "at least 0"},
	} {
		cluster, err := klamm.Start(t.Context(), klamm.Config{
			DataDir: t.TempDir(), Listen: "127.0.0.1:0", Settings: map[string]string{c[0]: c[1]}, Logger: slog.New(slog.DiscardHandler),
		})
		if err == nil {
			t.Errorf("it started with %s=%s, and stopped with %v", c[0], c[1], cluster.Close())
		} else if !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s=%s got %v", c[0], c[1], err)
		}
	}
}
