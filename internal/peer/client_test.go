package peer_test

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/peer"
)

func TestCallBeyond64ToOneBrokerWaitsItsTurn(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	image, dials := imageWith("c", silent.Addr().String()), make(chan struct{}, 100)
	c := peer.NewClient(1, peer.Dialer{}, func() *metadata.Image { dials <- struct{}{}; return image })
	var calls sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	defer func() { cancel(); c.Close(); calls.Wait() }()
	for range 64 {
		calls.Go(func() { c.AddPartitions(ctx, 2, peer.Addition{}) })
		<-dials
	}
	brief, end := context.WithTimeout(ctx, time.Millisecond)
	defer end()
	if c.AddPartitions(brief, 2, peer.Addition{}); len(dials) > 0 {
		t.Error("it did not wait")
	}
}
