package replica

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// store stands for ZooKeeper: a list of commits that takes only the next revision.
type store struct {
	commits []metadata.Commit
	image   *metadata.Image
}

func (s *simulation) partition() *metadata.Partition {
	if t := s.store.image.Topic("t"); t != nil {
		return t.Partition(0)
	}
	return nil
}

func (s *simulation) write(c metadata.Commit) error {
	if c.Revision != s.store.image.Revision+1 {
		s.reached[staleCommit]++
		return metadata.ErrConflict
	}
	delta, err := s.store.image.Apply(c)
	s.must(err)
	before := s.partition()
	s.store = store{append(s.store.commits, c), delta.After}
	if after := s.partition(); before != nil && before != after {
		s.tell("the store has %+v", after)
		s.countChange(before, after)
	}
	return nil
}

// decide makes a change as a broker would that is never behind. A refusal changes nothing.
func (s *simulation) decide(change metadata.Change) {
	if d := s.store.image.Edit(); d.Try(change) == nil && d.Edited() {
		c, err := d.Commit()
		s.must(err)
		s.must(s.write(c))
	}
}

// storeSession is a process's connection to the store. Each call blocks until the simulation answers it, and a member
// makes one at a time, so no two goroutines ever race for the store.
type storeSession struct {
	call    atomic.Pointer[storeCall] // atomic, since the race detector sees no order between a step and a timer
	changed atomic.Pointer[chan struct{}]
}

// storeCall is a commit, or else a read of what came after a revision.
type storeCall struct {
	commit *metadata.Commit
	since  int64
	reply  chan storeReply
}

type storeReply struct {
	commits []metadata.Commit
	err     error
}

var errNoReply = errors.New("the store did not answer")

func (c *storeSession) ask(ctx context.Context, call storeCall) storeReply {
	call.reply = make(chan storeReply, 1)
	c.call.Store(&call)
	select {
	case reply := <-call.reply:
		return reply
	case <-ctx.Done():
		return storeReply{err: ctx.Err()}
	}
}

func (c *storeSession) Commit(ctx context.Context, commit metadata.Commit) error {
	return c.ask(ctx, storeCall{commit: &commit}).err
}

func (c *storeSession) Since(ctx context.Context, revision int64) ([]metadata.Commit, error) {
	reply := c.ask(ctx, storeCall{since: revision})
	return reply.commits, reply.err
}

func (c *storeSession) Changed(int64) <-chan struct{} {
	changed := make(chan struct{})
	c.changed.Store(&changed)
	return changed
}

func (*storeSession) Renew(context.Context, metadata.Incarnation) (int64, error) { return 0, nil }
func (*storeSession) Timeout() time.Duration                                     { return time.Second }
func (*storeSession) Close() error                                               { return nil }

// Present finds nobody, as if every session had just expired.
func (*storeSession) Present(context.Context) ([]metadata.Incarnation, <-chan struct{}, error) {
	return nil, nil, nil
}

// talkToStore sends the process's call, or tells it that the store has changed.
func (p *process) talkToStore() {
	if p.cutOff {
		return
	}
	if p.session.call.Load() == nil && p.session.changed.Load() != nil && p.member.Image().Revision < p.store.image.Revision {
		close(*p.session.changed.Swap(nil))
		settle()
	}
	call := p.session.call.Swap(nil)
	if call == nil {
		return
	}
	answered := false
	answer := func(reply storeReply) {
		if !answered {
			answered = true
			call.reply <- reply
		}
	}
	timeOut := func() { answer(storeReply{err: errNoReply}) }
	p.send(timeOut, func() {
		var reply storeReply
		if call.commit == nil {
			reply.commits = p.store.commits[call.since:]
		} else if reply.err = p.write(*call.commit); reply.err == nil && answered {
			p.reached[lateCommit]++
		}
		p.send(func() {
			if timeOut(); call.commit != nil && reply.err == nil {
				p.reached[lostStoreReply]++
			}
		}, func() { answer(reply) })
	})
}
