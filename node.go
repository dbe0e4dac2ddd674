package klamm

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/klamm/klamm/internal/config"
)

var errClosed = errors.New("the cluster is closed")

// node is a broker's place in a Cluster, which outlasts its runs.
type node struct {
	cluster   *Cluster
	id        int
	settings  config.Values
	logger    *slog.Logger
	portShift int

	// The first run sets these, and later ones keep to them.
	ports map[string]int
	addrs []string

	mu       sync.Mutex
	broker   *broker // nil while it is stopped
	retired  bool
	watchdog sync.WaitGroup
}

func (n *node) start(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.retired {
		return errClosed
	} else if n.broker != nil {
		return nil
	}
	b := &broker{node: n}
	if err := b.start(ctx); err != nil {
		return errors.Join(err, b.close())
	}
	if n.broker = b; n.ports == nil {
		n.ports = map[string]int{}
		for _, l := range b.listeners {
			n.ports[l.Name], n.addrs = l.Port, append(n.addrs, l.bootstrap())
		}
	}
	n.watchdog.Go(func() { n.stopOnFailure(b) })
	return nil
}

// stopOnFailure ends a run that has lost its place in the cluster, before it can mislead a client.
func (n *node) stopOnFailure(b *broker) {
	<-b.member.Stopped()
	failure := b.member.Failure()
	if failure == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.broker == b {
		n.broker = nil
		select {
		case n.cluster.failed <- errors.Join(failure, b.close()):
		default: // the first failure is still unread
		}
	}
}

func (n *node) running() *broker {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.broker
}

func (n *node) stop(how func(*broker) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	b := n.broker
	if n.broker = nil; b == nil {
		return nil
	}
	return how(b)
}

// retire is the last stop.
func (n *node) retire() error {
	n.mu.Lock()
	n.retired = true
	n.mu.Unlock()
	defer n.watchdog.Wait()
	return n.stop((*broker).close)
}
