package zookeeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

// maxRequestBytes is half of ZooKeeper's default limit, above which a server just hangs up.
const maxRequestBytes = 512 << 10

// Commit implements metadata.Store.
func (s *Session) Commit(ctx context.Context, commit metadata.Commit) error {
	for _, d := range commit.Documents {
		if top, _, _ := strings.Cut(d.Path, "/"); !validPath(d.Path) || reserved(top) {
			return fmt.Errorf("a metadata document cannot have the path %q", d.Path)
		}
		if d.Value != nil && !json.Valid(d.Value) {
			return fmt.Errorf("the metadata document %q is not JSON", d.Path)
		}
	}
	w := writer{Session: s, commit: commit, token: newToken()}
	_, err := run(ctx, s.link, func(c call) (struct{}, error) { return struct{}{}, w.attempt(c) })
	return explain("committing to", err)
}

func reserved(name string) bool {
	return name == revisionNode || name == noticesNode || name == liveNode
}

// writer carries one commit through its attempts, which all have the same token.
type writer struct {
	*Session
	commit  metadata.Commit
	token   string
	inDoubt bool // a request went unanswered, and may have been applied or may yet be
}

func (w *writer) attempt(c call) error {
	last, err := w.history.last()
	if err != nil {
		return err
	}
	h, err := w.head(c, w.inDoubt)
	if err == nil && h.Revision < w.commit.Revision-1 {
		h, err = w.head(c, true)
	}
	if err != nil {
		return err
	}
	if h.Revision != w.commit.Revision-1 {
		return w.settle(c, h)
	}
	if err := w.checkDescent(c, last, h, nil); err != nil {
		return err
	}
	next := head{Store: h.Store, Revision: w.commit.Revision, Token: w.token}
	ops, noticeBytes, err := w.request(c, h, next)
	if err != nil {
		return err
	}
	switch _, err = c.Multi(ops...); {
	case err == nil:
		w.history.accept(next)
		w.noticeAdded(next.Revision, noticeBytes)
		return nil
	case connectionLost(err):
		w.inDoubt = true
		return err
	}
	now, headErr := w.head(c, true)
	if headErr != nil {
		return headErr
	}
	if now.Revision == h.Revision {
		return err
	}
	return w.settle(c, now)
}

// settle tells whose commit it was, once the store is not at the revision before it.
func (w *writer) settle(c call, now head) error {
	if !w.inDoubt || now.Revision < w.commit.Revision {
		return metadata.ErrConflict
	}
	notices, err := w.notices(c, w.commit.Revision-1, w.commit.Revision)
	if errors.Is(err, errPruned) {
		return fmt.Errorf("the answer was lost, and %w", err)
	} else if err != nil {
		return err
	}
	if notices[0].Token != w.token {
		return metadata.ErrConflict
	}
	w.history.accept(head{Store: now.Store, Revision: w.commit.Revision, Token: w.token})
	return nil
}

// request returns the operations that lead from one head to the next.
func (w *writer) request(c call, from, to head) (ops []any, noticeBytes int, err error) {
	writes, err := w.documentOps(c)
	if err != nil {
		return nil, 0, err
	}
	notice := &zk.CreateRequest{Path: w.noticePath(to.Revision), Data: encodeNotice(w.commit, to.Token, from.Token), Acl: w.acl}
	ops = append([]any{&zk.SetDataRequest{Path: w.path(revisionNode), Data: encode(to), Version: from.version}, notice}, writes...)
	if requestBytes(ops) > maxRequestBytes && len(notice.Data) <= maxNoticeBytes {
		notice.Data = compress(notice.Data)
	}
	if size := requestBytes(ops); size > maxRequestBytes {
		return nil, 0, fmt.Errorf("%d documents need a request of %d bytes, and the limit is %d", len(w.commit.Documents), size, maxRequestBytes)
	}
	return ops, len(notice.Data), nil
}

// documentOps looks at the znodes of the documents and their parents, and returns the operations that write them.
// What it sees is true if the head has not moved since it was read, and otherwise the request fails anyway.
func (w *writer) documentOps(c call) ([]any, error) {
	type znode struct {
		exists, hasData, written bool
		children                 int32
		value                    []byte
	}
	nodes := map[string]*znode{}
	for _, d := range w.commit.Documents {
		nodes[d.Path] = &znode{written: true, value: d.Value}
		for _, parent := range parents(d.Path) {
			if nodes[parent] == nil {
				nodes[parent] = &znode{}
			}
		}
	}
	paths := slices.Sorted(maps.Keys(nodes))
	err := c.each(len(paths), func(i int) error {
		exists, stat, err := c.Exists(w.path(paths[i]))
		if n := nodes[paths[i]]; err == nil && exists {
			n.exists, n.hasData, n.children = true, stat.DataLength > 0, stat.NumChildren
		}
		return err
	})
	if err != nil {
		return nil, err
	}

	// A znode exists while it has a document or children. So children are decided first, deleted first and made last.
	var deletes, writes []any
	for _, path := range slices.Backward(paths) {
		n, parent := nodes[path], &znode{}
		if i := strings.LastIndexByte(path, '/'); i >= 0 {
			parent = nodes[path[:i]]
		}
		switch needed := n.value != nil || n.hasData && !n.written || n.children > 0; {
		case needed && !n.exists:
			writes = append(writes, &zk.CreateRequest{Path: w.path(path), Data: n.value, Acl: w.acl})
			parent.children++
		case needed && n.written:
			writes = append(writes, &zk.SetDataRequest{Path: w.path(path), Data: n.value, Version: -1})
		case !needed && n.exists:
			deletes = append(deletes, &zk.DeleteRequest{Path: w.path(path), Version: -1})
			parent.children--
		}
	}
	slices.Reverse(writes)
	return append(writes, deletes...), nil
}

// requestBytes returns the size of a Multi on the wire.
func requestBytes(ops []any) int {
	const (
		number   = 4 // a length, a version or flags
		opHeader = 9
		acl      = 4*number + len("world") + len("anyone")
	)
	size := 3*number + opHeader
	for _, op := range ops {
		size += opHeader
		switch op := op.(type) {
		case *zk.CreateRequest:
			size += 3*number + len(op.Path) + len(op.Data) + acl
		case *zk.SetDataRequest:
			size += 3*number + len(op.Path) + len(op.Data)
		case *zk.DeleteRequest:
			size += 2*number + len(op.Path)
		}
	}
	return size
}
