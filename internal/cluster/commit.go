package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/spans"
)

// maxGathered bounds the proposals that share a round of commits.
const maxGathered = 1024

// proposal is changes to make in order, each with its own outcome.
type proposal struct {
	changes []metadata.Change
	errs    []error
	done    chan struct{}
}

var errTimedOut = errcode.New(kerr.RequestTimedOut, "the metadata store did not answer in time")

func propose(changes []metadata.Change) *proposal {
	return &proposal{changes: changes, errs: make([]error, len(changes)), done: make(chan struct{})}
}

// Commit makes a change, and returns once Image shows it. If ctx ends first, the change may still be made.
func (m *Member) Commit(ctx context.Context, change metadata.Change) error {
	return m.CommitEach(ctx, []metadata.Change{change})[0]
}

// CommitEach makes changes in order, in as few commits as it can, and returns the outcome of each.
func (m *Member) CommitEach(ctx context.Context, changes []metadata.Change) []error {
	defer spans.Begin(ctx, "commit metadata").End()
	p := propose(changes)
	select {
	case m.proposals <- p:
		select {
		case <-p.done:
			return p.errs
		case <-ctx.Done():
		}
	case <-ctx.Done():
	case <-m.stopped:
	}
	errs := make([]error, len(changes))
	for i := range errs {
		errs[i] = errTimedOut
	}
	return errs
}

// Sync returns an image that holds everything which any broker committed before the call.
func (m *Member) Sync(ctx context.Context) (*metadata.Image, error) {
	err := m.Commit(ctx, func(*metadata.Draft) error { return nil })
	return m.Image(), err
}

// commitNow is CommitEach for start-up, before the loop runs.
func (m *Member) commitNow(ctx context.Context, changes ...metadata.Change) error {
	p := propose(changes)
	return cmp.Or(m.commitAll(ctx, []*proposal{p}), errors.Join(p.errs...))
}

// gather takes the proposals that queued up during the last commit.
func (m *Member) gather(first *proposal) []*proposal {
	all := []*proposal{first}
	for len(all) < maxGathered {
		select {
		case p := <-m.proposals:
			all = append(all, p)
		default:
			return all
		}
	}
	return all
}

// commitAll gives every change its outcome. It returns the store's error, which those that were left then share.
func (m *Member) commitAll(ctx context.Context, proposals []*proposal) (err error) {
	var changes []metadata.Change
	for _, p := range proposals {
		changes = append(changes, p.changes...)
	}
	errs := make([]error, 0, len(changes))
	for len(errs) < len(changes) && err == nil {
		var outcomes []error
		if outcomes, err = m.commitSome(ctx, changes[len(errs):]); err == nil {
			errs = append(errs, outcomes...)
		}
	}
	for len(errs) < len(changes) { // they may have been made, which is what a timeout tells a client
		errs = append(errs, errcode.New(kerr.RequestTimedOut, "changing the metadata: %w", err))
	}
	for _, p := range proposals {
		errs = errs[copy(p.errs, errs):]
		close(p.done)
	}
	return err
}

// commitSome puts as many changes as fit into one commit, and returns the outcomes of those that are finished.
// None is if the image was out of date, since even a refusal may rest on what has changed.
func (m *Member) commitSome(ctx context.Context, changes []metadata.Change) ([]error, error) {
	draft := m.Image().Edit()
	var outcomes []error
	for _, change := range changes {
		if draft.Full() {
			break
		}
		err := draft.Try(change)
		if errors.Is(err, metadata.ErrUnfinished) {
			break
		}
		outcomes = append(outcomes, err)
	}
	c, err := draft.Commit()
	if err != nil {
		return nil, err
	}

	if len(c.Documents) > 0 {
		if err = m.store.Commit(ctx, c); err == nil {
			m.failing = sync.Once{}
			return outcomes, m.apply(c)
		} else if !errors.Is(err, metadata.ErrConflict) {
			m.failing.Do(func() { m.logger.Error("cannot change the metadata", "error", err) })
			return nil, err
		}
	}
	if wasBehind, err := m.catchUp(ctx); wasBehind || err != nil || len(c.Documents) > 0 {
		return nil, err
	}
	return outcomes, nil
}
