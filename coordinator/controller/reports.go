package controller

import (
	"slices"

	"github.com/klamm/klamm/internal/metadata"
)

// Hear records what a replica reports, unless the report is out of date. The replica learns which from the image.
func Hear(d *metadata.Draft, r metadata.Report) {
	t := d.TopicByID(r.Topic)
	_, current := registration(d, r.From)
	if t == nil || !current || t.Partition(r.Partition) == nil || !slices.Contains(t.Partition(r.Partition).Replicas, r.From.ID) {
		return
	}
	p, from := *t.Partition(r.Partition), r.From.ID
	switch r.Kind {
	case metadata.ReportISR:
		if p.Leader == from && p.LeaderEpoch == r.LeaderEpoch && p.Epoch == r.Epoch && d.Live(from) {
			changeISR(&d.Image, &p, r)
		}
	case metadata.ReportEnd:
		if p.Leader == metadata.NoBroker && p.LeaderEpoch == r.LeaderEpoch {
			p.Ends = withEntry(p.Ends, from, r.End)
		}
	case metadata.ReportDamage:
		if !slices.Contains(p.Damaged, from) {
			distrust(&p, from)
			p.Damaged = with(p.Damaged, from)
			p.LeaderEpoch++ // so that the leader forgets how far it had fetched
		}
	case metadata.ReportSetAside:
		p.Damaged = without(p.Damaged, from)
	case metadata.ReportFailure:
		if len(p.ISR) > 1 {
			leaveISR(&p, from)
		}
	case metadata.ReportUnreadable:
		// No follower can catch up with it. Were it to stay eligible, two such replicas would take turns for ever.
		if p.Leader == from && slices.ContainsFunc(p.Eligible, d.Live) {
			p.ISR, p.LastKnown = without(p.ISR, from), with(p.LastKnown, from)
		}
	case metadata.ReportCompacted:
		if p.LeaderEpoch == r.LeaderEpoch && !slices.Contains(p.Damaged, from) {
			p.Compacted = withEntry(p.Compacted, from, r.End.Offset)
		}
	case metadata.ReportDeleted:
		if p.Leader == from && p.LeaderEpoch == r.LeaderEpoch {
			p.Deleted = r.End.Position
		}
	}
	update(d, t, r.Partition, p)
}

// changeISR admits a replica only as the run that caught up: a later one may have less.
func changeISR(image *metadata.Image, p *metadata.Partition, r metadata.Report) {
	if slices.ContainsFunc(r.Joining, func(run metadata.Incarnation) bool { return !image.LiveRun(run) }) {
		return
	}
	for _, id := range without(p.ISR, r.ISR...) {
		leaveISR(p, id)
	}
	for _, run := range r.Joining {
		joinISR(p, run.ID)
	}
}
