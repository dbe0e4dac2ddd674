package zookeeper

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

const runFormat = "%d.%d"

// Renew implements metadata.Session.
func (s *Session) Renew(ctx context.Context, r metadata.Incarnation) (int64, error) {
	path := s.path(liveNode + "/" + fmt.Sprintf(runFormat, r.ID, r.Epoch))
	h, err := run(ctx, s.link, func(c call) (head, error) {
		if err := s.touch(c, path); err != nil {
			return head{}, err
		}
		return s.head(c, false) // a server has applied a session's write before it answers its next read
	})
	return h.Revision, explain("renewing the session with", err)
}

// touch writes to an ephemeral znode, and sees to it that it belongs to this connection's session.
func (s *Session) touch(c call, path string) error {
	for c.ctx.Err() == nil {
		var ops []any
		stat, err := c.Set(path, nil, -1)
		switch {
		case err == nil && stat.EphemeralOwner == c.SessionID():
			return nil
		case err == nil: // it would go with an earlier session; replaced in one step, it is never absent
			ops = append(ops, &zk.DeleteRequest{Path: path, Version: -1})
		case !errors.Is(err, zk.ErrNoNode):
			return err
		}
		if _, err := s.head(c, false); err != nil { // another store's brokers must not see this run
			return err
		}
		_, err = c.Multi(append(ops, &zk.CreateRequest{Path: path, Acl: s.acl, Flags: zk.FlagEphemeral})...)
		if raced := errors.Is(err, zk.ErrNodeExists) || len(ops) > 0 && errors.Is(err, zk.ErrNoNode); !raced {
			return err
		}
	}
	return context.Cause(c.ctx)
}

// Present implements metadata.Session.
func (s *Session) Present(ctx context.Context) ([]metadata.Incarnation, <-chan struct{}, error) {
	changed := s.presence.next()
	names, err := run(ctx, s.link, func(c call) ([]string, error) {
		if _, err := c.Sync(s.root); err != nil {
			return nil, err
		}
		names, _, err := c.Children(s.path(liveNode))
		if _, err := s.head(c, false); err != nil {
			return nil, err
		}
		return names, err
	})
	if err != nil {
		return nil, nil, explain("listing the live brokers in", err)
	}
	var runs []metadata.Incarnation
	for _, name := range names {
		var r metadata.Incarnation
		if _, err := fmt.Sscanf(name, runFormat, &r.ID, &r.Epoch); err == nil { // anything else is no broker's
			runs = append(runs, r)
		}
	}
	return runs, changed, nil
}
