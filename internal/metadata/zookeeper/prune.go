package zookeeper

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"
)

// A notice is kept until it is past any of these limits.
const (
	keptFor     = 5 * time.Minute
	keptNotices = 4096
	keptBytes   = 32 << 20
)

// A session prunes at an interval, and when its commits have used up an eighth of a limit.
const (
	pruneInterval     = time.Minute
	pruneAfterNotices = keptNotices / 8
	pruneAfterBytes   = keptBytes / 8
	// deletesPerRequest keeps pruning from holding up commits.
	deletesPerRequest = 128
)

func (s *Session) noticeAdded(revision int64, size int) {
	if s.unpruned.Add(int64(size)) < pruneAfterBytes && revision%pruneAfterNotices != 0 {
		return
	}
	s.unpruned.Store(0)
	select {
	case s.pruneNow <- struct{}{}:
	default:
	}
}

func (s *Session) keepPruning(ctx context.Context) {
	ticker := time.NewTicker(pruneInterval)
	defer ticker.Stop()
	var known noticeStats
	for {
		select {
		case <-ticker.C:
		case <-s.pruneNow:
		case <-ctx.Done():
			return
		}
		conn, _, err := s.link.await(ctx)
		if err != nil {
			return
		}
		known, err = s.prune(call{conn, ctx, func() {}}, known, time.Now())
		if err != nil && !connectionLost(err) && ctx.Err() == nil {
			s.logger.Warn("cannot prune old notices in ZooKeeper", "error", err)
		}
	}
}

// noticeStats remembers notices by revision. They never change, so each is looked up once.
type noticeStats map[int64]*zk.Stat

// prune deletes the notices that are past a limit, oldest first, and returns those that it found.
func (s *Session) prune(c call, known noticeStats, now time.Time) (noticeStats, error) {
	if _, err := s.head(c, false); err != nil {
		return nil, err
	}
	names, _, err := c.Children(s.path(noticesNode))
	if err != nil {
		return known, err
	}
	var revisions []int64
	for _, name := range names {
		if revision, err := strconv.ParseInt(name, 10, 64); err == nil {
			revisions = append(revisions, revision)
		}
	}
	slices.Sort(revisions)
	stats := make([]*zk.Stat, len(revisions))
	err = c.each(len(revisions), func(i int) (err error) {
		if stats[i] = known[revisions[i]]; stats[i] == nil {
			_, stats[i], err = c.Exists(s.noticePath(revisions[i]))
		}
		return err
	})
	if err != nil {
		return known, err
	}
	found := noticeStats{}
	for i, revision := range revisions {
		found[revision] = stats[i]
	}

	for batch := range slices.Chunk(revisions[:surplus(stats, now)], deletesPerRequest) {
		var ops []any
		for _, revision := range batch {
			ops = append(ops, &zk.DeleteRequest{Path: s.noticePath(revision), Version: -1})
		}
		if _, err := c.Multi(ops...); errors.Is(err, zk.ErrNoNode) {
			break // another session is at it
		} else if err != nil {
			return found, err
		}
	}
	return found, nil
}

// surplus returns how many notices, from the oldest, are past a limit. The newest is kept whatever its age.
func surplus(notices []*zk.Stat, now time.Time) int {
	size := 0
	for i, n := range slices.Backward(notices) {
		size += int(n.DataLength)
		kept := len(notices) - i
		if kept > keptNotices || size > keptBytes || kept > 1 && now.Sub(time.UnixMilli(n.Ctime)) > keptFor {
			return i + 1
		}
	}
	return 0
}
