package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/klamm/klamm/internal/metadata"
)

// Since implements metadata.Store.
func (s *Session) Since(ctx context.Context, revision int64) ([]metadata.Commit, error) {
	commits, err := run(ctx, s.link, func(c call) ([]metadata.Commit, error) { return s.since(c, revision) })
	return commits, explain("reading from", err)
}

func (s *Session) since(c call, revision int64) ([]metadata.Commit, error) {
	last, err := s.history.last()
	if err != nil {
		return nil, err
	}
	now, err := s.head(c, true)
	if err != nil {
		return nil, err
	}
	if revision > now.Revision {
		return nil, metadata.ErrReplaced
	}
	var commits []metadata.Commit
	notices, err := s.notices(c, revision, now.Revision)
	if errors.Is(err, errPruned) {
		notices, commits = nil, make([]metadata.Commit, 1)
		commits[0], now, err = s.load(c, now)
	}
	if err == nil {
		err = s.checkDescent(c, last, now, notices)
	}
	if err != nil {
		return nil, err
	}
	for _, n := range notices {
		commits = append(commits, n.commit())
	}
	s.history.accept(now)
	return commits, nil
}

// load returns every document, at a head no earlier than the one given. A scan is right about each document that no
// commit touched meanwhile, and the notices of those commits put the others right.
func (s *Session) load(c call, before head) (metadata.Commit, head, error) {
	documents, err := s.scan(c)
	if err != nil {
		return metadata.Commit{}, head{}, err
	}
	after, err := s.head(c, false)
	if err == nil && !after.continues(before) {
		err = s.history.disown()
	}
	if err != nil {
		return metadata.Commit{}, head{}, err
	}
	notices, err := s.notices(c, before.Revision, after.Revision)
	if err != nil {
		return metadata.Commit{}, head{}, err
	}
	for _, n := range notices {
		for _, d := range n.Documents {
			documents[d.Path] = d.Value
		}
	}
	whole := metadata.Commit{Revision: after.Revision, Whole: true}
	for _, path := range slices.Sorted(maps.Keys(documents)) {
		if value := documents[path]; len(value) > 0 {
			whole.Documents = append(whole.Documents, metadata.Document{Path: path, Value: value})
		}
	}
	return whole, after, nil
}

// scan reads the tree of documents, one level at a time.
func (s *Session) scan(c call) (map[string][]byte, error) {
	level, _, err := c.Children(s.root)
	if err != nil {
		return nil, err
	}
	documents := map[string][]byte{}
	for level = slices.DeleteFunc(level, reserved); len(level) > 0; {
		values, children := make([][]byte, len(level)), make([][]string, len(level))
		err := c.each(len(level), func(i int) (err error) {
			var stat *zk.Stat
			if values[i], stat, err = c.Get(s.path(level[i])); err == nil && stat.NumChildren > 0 {
				children[i], _, err = c.Children(s.path(level[i]))
			}
			if errors.Is(err, zk.ErrNoNode) {
				return nil
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		var below []string
		for i, path := range level {
			documents[path] = values[i]
			for _, name := range children[i] {
				below = append(below, path+"/"+name)
			}
		}
		level = below
	}
	return documents, nil
}
