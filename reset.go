package klamm

import (
	"context"
	"errors"
	"os"

	"github.com/klamm/klamm/internal/config"
)

// reset replaces brokers that share a store with a new cluster on the same ports, which has only Config.Topics.
func (c *Cluster) reset(ctx context.Context) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.store.folder == "" || config.ZooKeeper.Of(c.nodes[0].settings) != "" {
		return errors.New("a cluster on ZooKeeper cannot be reset")
	} else if c.closed {
		return errClosed
	}
	var errs []error
	for _, n := range c.nodes {
		errs = append(errs, n.stop((*broker).crash))
	}
	for _, n := range c.nodes {
		errs = append(errs, os.RemoveAll(config.DataDir.Of(n.settings)))
	}
	return errors.Join(append(errs, c.store.wipe(), c.start(ctx))...)
}
