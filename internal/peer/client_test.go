package peer_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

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
		calls.Go(func() { _, _ = c.AddPartitions(ctx, 2, peer.Addition{}) })
		<-dials
	}
	brief, end := context.WithTimeout(ctx, time.Millisecond)
	defer end()
	if _, err := c.AddPartitions(brief, 2, peer.Addition{}); !errors.Is(err, context.DeadlineExceeded) || len(dials) > 0 {
		t.Errorf("it did not wait: %v", err)
	}
}

func TestCoordinatorThatCannotBeReachedRefusesEveryPartitionWithTheCause(t *testing.T) {
	gone, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := gone.Accept(); err == nil {
			_ = conn.Close()
		}
	}()
	defer gone.Close()
	c := peer.NewClient(1, peer.Dialer{}, func() *metadata.Image { return imageWith("c", gone.Addr().String()) })
	defer c.Close()
	tp := metadata.TopicPartition{Topic: "t"}
	refused, err := c.AddPartitions(t.Context(), 2, peer.Addition{Partitions: metadata.PartitionSet{tp}})
	if err == nil || !errors.Is(refused[tp], kerr.CoordinatorNotAvailable) {
		t.Errorf("got %v and %v", refused, err)
	}
}
