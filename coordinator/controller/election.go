package controller

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// rules decide for the partitions of one topic. They keep one promise: a replica that can be elected cleanly holds
// every committed record, unless min.insync.replicas or more of those that held it have lost data.
type rules struct {
	image   *metadata.Image
	minISR  int
	unclean bool
}

// settled returns the partition as it should be, given the brokers. Its epochs are left to put.
func (r rules) settled(p metadata.Partition) metadata.Partition {
	for _, id := range p.Replicas {
		switch b := r.image.Broker(id); {
		case b == nil || b.Lost == metadata.LostAll:
			distrust(&p, id)
			p.Damaged = without(p.Damaged, id)
		case b.Lost == metadata.LostTail && p.Trusted(id):
			p.ISR, p.Eligible, p.LastKnown = without(p.ISR, id), without(p.Eligible, id), with(p.LastKnown, id)
		case b.Fenced:
			leaveISR(&p, id)
		}
		if !r.image.Live(id) {
			p.Ends = withoutEntry(p.Ends, id) // its log may be another by the time it is back
		}
	}
	finishReassignment(&p, r.minISR)
	p.MinISR = min(r.minISR, len(p.Replicas)-len(p.Adding))
	if !slices.Contains(p.ISR, p.Leader) {
		r.elect(&p)
	}
	if len(p.ISR) >= p.MinISR { // the watermark moves on, and leaves the others behind
		p.Eligible, p.LastKnown = nil, nil
	}
	return p
}

// leaveISR makes a replica eligible, which lasts only if the ISR is then below its minimum.
func leaveISR(p *metadata.Partition, id int32) {
	if slices.Contains(p.ISR, id) {
		p.ISR, p.Eligible = without(p.ISR, id), with(p.Eligible, id)
	}
}

func joinISR(p *metadata.Partition, id int32) {
	p.ISR, p.Eligible, p.LastKnown = with(p.ISR, id), without(p.Eligible, id), without(p.LastKnown, id)
}

// distrust forgets all that was known of a replica's log.
func distrust(p *metadata.Partition, id int32) {
	p.ISR, p.Eligible, p.LastKnown = without(p.ISR, id), without(p.Eligible, id), without(p.LastKnown, id)
	p.Ends, p.Compacted = withoutEntry(p.Ends, id), withoutEntry(p.Compacted, id)
}

// elect replaces a leader that has left the ISR.
func (r rules) elect(p *metadata.Partition) {
	if p.Unclean != metadata.UncleanRequested {
		if p.Unclean = ""; r.unclean {
			p.Unclean = metadata.UncleanEnabled
		}
	}
	if p.Leader = r.cleanChoice(p); p.Leader == metadata.NoBroker && p.Unclean != "" {
		if p.Leader = r.uncleanChoice(p); p.Leader != metadata.NoBroker {
			// Its log is the truth from now on, whatever the others hold.
			p.Eligible, p.LastKnown, p.Compacted = nil, nil, nil
		}
	}
	if p.Leader != metadata.NoBroker {
		joinISR(p, p.Leader)
		p.Ends, p.Unclean = nil, ""
	}
}

func (r rules) cleanChoice(p *metadata.Partition) int32 {
	for _, complete := range [][]int32{p.ISR, p.Eligible} {
		for _, id := range p.Replicas {
			if slices.Contains(complete, id) && r.image.Live(id) {
				return id
			}
		}
	}
	// Only last-known replicas are left. At least min.insync.replicas of the trusted ones got each committed record.
	trusted := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return !p.Trusted(id) })
	if len(trusted) == 1 && r.image.Live(trusted[0]) {
		return trusted[0]
	}
	reported, waited := 0, 0
	for _, id := range trusted {
		if end, ok := p.Ends[id]; ok {
			if reported++; end.Waited {
				waited++
			}
		}
	}
	if reported < len(trusted) && waited < p.MinISR {
		return metadata.NoBroker
	}
	return longest(p, trusted)
}

// uncleanChoice is the longest log among the live replicas, once all of them have reported or one has waited.
func (r rules) uncleanChoice(p *metadata.Partition) int32 {
	live := slices.DeleteFunc(slices.Clone(p.Replicas), func(id int32) bool { return !r.image.Live(id) })
	switch {
	case len(live) == 1:
		return live[0]
	case len(p.Ends) == len(live) || slices.ContainsFunc(live, func(id int32) bool { return p.Ends[id].Waited }):
		return longest(p, live)
	}
	return metadata.NoBroker
}

// longest compares the logs that were reported: by their last batch's epoch, and then by their ends.
func longest(p *metadata.Partition, candidates []int32) int32 {
	best := metadata.NoBroker
	for _, id := range candidates {
		end, reported := p.Ends[id]
		if other := p.Ends[best]; reported &&
			(best == metadata.NoBroker || cmp.Or(cmp.Compare(end.Epoch, other.Epoch), cmp.Compare(end.Offset, other.Offset)) > 0) {
			best = id
		}
	}
	return best
}

// ElectPreferred hands a partition to its first replica.
func ElectPreferred(d *metadata.Draft, topic string, index int32) error {
	t, p, err := find(&d.Image, topic, index)
	switch {
	case err != nil:
		return err
	case p.Leader == p.Replicas[0]:
		return kerr.ElectionNotNeeded
	case !preferredIsReady(&d.Image, &p):
		return errcode.New(kerr.PreferredLeaderNotAvailable, "broker %d is not in the ISR", p.Replicas[0])
	}
	p.Leader = p.Replicas[0]
	update(d, t, index, p)
	return nil
}

// MoveLeader has another replica of the ISR lead.
func MoveLeader(d *metadata.Draft, topic string, index, to int32) error {
	t, p, err := find(&d.Image, topic, index)
	switch {
	case err != nil || p.Leader == to:
		return err
	case !slices.Contains(p.ISR, to) || !d.Live(to):
		return errcode.New(kerr.EligibleLeadersNotAvailable, "broker %d is not in the ISR, which is %v", to, p.ISR)
	}
	p.Leader = to
	update(d, t, index, p)
	return nil
}

func preferredIsReady(image *metadata.Image, p *metadata.Partition) bool {
	return slices.Contains(p.ISR, p.Replicas[0]) && image.Live(p.Replicas[0])
}

// Rebalance is ElectPreferred for every partition where that is possible.
func Rebalance(d *metadata.Draft) error {
	for t := range d.Topics() {
		for index, p := range t.Partitions() {
			if p.Leader == p.Replicas[0] || !preferredIsReady(&d.Image, p) {
				continue
			}
			if d.Full() {
				return metadata.ErrUnfinished
			}
			if err := ElectPreferred(d, t.Name, index); err != nil {
				return err
			}
		}
	}
	return nil
}

// ElectUnclean lets any live replica of a partition without a leader become it. If there are several, the election
// follows once they have reported their logs.
func ElectUnclean(d *metadata.Draft, topic string, index int32) error {
	t, p, err := find(&d.Image, topic, index)
	switch {
	case err != nil:
		return err
	case d.Live(p.Leader):
		return kerr.ElectionNotNeeded
	case !slices.ContainsFunc(p.Replicas, d.Live):
		return errcode.New(kerr.EligibleLeadersNotAvailable, "none of the brokers %v is available", p.Replicas)
	}
	p.Unclean = metadata.UncleanRequested
	update(d, t, index, p)
	return nil
}

// find returns a partition's topic, and a copy of the partition to edit. Its errors leave out the topic's name, which a
// response would repeat for each of a request's partitions.
func find(image *metadata.Image, topic string, index int32) (*metadata.Topic, metadata.Partition, error) {
	t := image.Topic(topic)
	if t == nil {
		return nil, metadata.Partition{}, errcode.New(kerr.UnknownTopicOrPartition, "there is no such topic")
	}
	if t.Partition(index) == nil {
		return nil, metadata.Partition{}, errcode.New(kerr.UnknownTopicOrPartition, "the topic has no partition %d", index)
	}
	return t, *t.Partition(index), nil
}
