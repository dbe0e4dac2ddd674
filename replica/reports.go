package replica

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/klamm/klamm/internal/metadata"
)

// maxReports bounds those that are sent together, so that elections need not wait behind a broker's return.
const maxReports = 2048

// reporter tells the cluster what the partitions have to say. Each has one report under way at a time.
type reporter struct {
	send func(context.Context, []metadata.Report) error
	wake chan struct{}

	mu  sync.Mutex // taken under a partition's or a log's lock
	due map[*Partition]struct{}
}

func (r *reporter) add(p *Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.due[p] = struct{}{}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *reporter) run(ctx context.Context) {
	const retryDelay = 200 * time.Millisecond
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		}
		if r.sendDue(ctx) != nil { // the store has said why
			select {
			case <-ctx.Done():
			case <-time.After(retryDelay):
			}
		}
	}
}

func (r *reporter) sendDue(ctx context.Context) error {
	r.mu.Lock()
	due := slices.Collect(maps.Keys(r.due))
	clear(r.due)
	r.mu.Unlock()
	slices.SortFunc(due, func(a, b *Partition) int { return compareIDs(a.id, b.id) }) // neighbours share a document

	var failure error
	for some := range slices.Chunk(due, maxReports) {
		if failure == nil {
			failure = r.sendFor(ctx, some)
		}
		for i := 0; failure != nil && i < len(some); i++ {
			r.add(some[i])
		}
	}
	return failure
}

func (r *reporter) sendFor(ctx context.Context, partitions []*Partition) error {
	var reports []metadata.Report
	var senders []*Partition
	for _, p := range partitions {
		p.mu.Lock()
		if report := p.report(time.Now()); report.Kind != 0 {
			reports, senders = append(reports, report), append(senders, p)
		}
		p.mu.Unlock()
	}
	if len(reports) == 0 {
		return nil
	}
	if err := r.send(ctx, reports); err != nil {
		return err
	}
	for i, p := range senders {
		p.mu.Lock()
		if reports[i].Kind == metadata.ReportISR && p.leading(reports[i].LeaderEpoch) == nil {
			p.tracker.Refused(reports[i].Epoch)
		}
		p.mu.Unlock()
	}
	return nil
}

// review has the partition's report sent, if it has one. The caller holds the lock.
func (p *Partition) review(now time.Time) {
	if p.report(now).Kind != 0 {
		p.manager.reporter.add(p)
	}
}

// report returns, under the lock, the most urgent thing that the metadata lacks. Its kind is 0 if there is none.
func (p *Partition) report(now time.Time) metadata.Report {
	self, state := p.manager.self, p.state
	if state == nil {
		return metadata.Report{}
	}
	r := metadata.Report{Topic: p.id.Topic, Partition: p.id.Index, From: self, LeaderEpoch: state.LeaderEpoch, Epoch: state.Epoch}
	damaged, failed := slices.Contains(state.Damaged, self.ID), p.log.Err() != nil
	switch {
	case failed && !damaged && p.log.Damaged():
		r.Kind = metadata.ReportDamage
	case damaged && (p.startedOver || p.tracker != nil):
		r.Kind = metadata.ReportSetAside
	case failed && len(state.ISR) > 1 && slices.Contains(state.ISR, self.ID):
		r.Kind = metadata.ReportFailure
	case failed && p.tracker != nil && p.log.ReadErr() != nil && slices.ContainsFunc(state.Eligible, p.manager.image.Load().Live):
		r.Kind = metadata.ReportUnreadable
	case state.Leader == metadata.NoBroker:
		p.reportEnd(&r, damaged, now)
	case p.tracker != nil:
		p.reportAsLeader(&r, now)
	}
	if r.Kind == 0 && !failed && !damaged && len(state.Replicas) > 1 {
		if r.End.Offset = p.log.Compacted(); r.End.Offset != state.Compacted[self.ID] {
			r.Kind = metadata.ReportCompacted
		}
	}
	return r
}

// reportEnd stands for election. The log cannot move meanwhile, since there is nobody to follow.
func (p *Partition) reportEnd(r *metadata.Report, damaged bool, now time.Time) {
	m := p.manager
	unknown := !damaged && p.log.ReadErr() != nil // it may be the longest, so the election waits as for a stopped broker
	if unknown || !m.live(m.self) || p.state.Unclean == "" && !slices.Contains(p.state.LastKnown, m.self.ID) {
		p.leaderless = time.Time{}
		return
	}
	if p.leaderless.IsZero() {
		p.leaderless = now
	}
	r.End = metadata.LogEnd{Position: metadata.Position{Epoch: -1, Offset: -1}, Waited: now.Sub(p.leaderless) >= m.timing.recoveryWait}
	if !damaged {
		r.End.Position = metadata.Position{Epoch: p.log.LastEpoch(), Offset: p.log.Bounds().End}
	}
	if told, ok := p.state.Ends[m.self.ID]; !ok || told != r.End {
		r.Kind = metadata.ReportEnd
	}
}

func (p *Partition) reportAsLeader(r *metadata.Report, now time.Time) {
	proposal := p.tracker.Review(now)
	p.advance()
	switch {
	case proposal != nil:
		r.Kind, r.ISR, r.Joining = metadata.ReportISR, proposal.ISR, proposal.Joining
	case p.deleted.Offset > 0 && p.deleted != p.state.Deleted:
		r.Kind, r.End.Position = metadata.ReportDeleted, p.deleted
	}
}
