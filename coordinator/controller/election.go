package controller

import (
	"slices"

	"github.com/klamm/klamm/internal/metadata"
)

// Settle makes the topics agree with which brokers are live: it elects leaders, and drops half-made topics whose
// creator is gone.
func Settle(d *metadata.Draft) error {
	for t := range d.TopicsAndHidden() {
		if d.Full() {
			return metadata.ErrUnfinished
		}
		if t.Hidden() && d.Broker(t.Creator.ID).Incarnation != *t.Creator {
			d.DeleteTopic(t)
			continue
		}
		for index, p := range t.Partitions() {
			next, changed := elect(&d.Image, *p)
			if !changed {
				continue
			}
			if d.Full() {
				return metadata.ErrUnfinished
			}
			d.PutPartition(t.Name, index, next)
		}
	}
	return nil
}

// elect keeps a live leader, and otherwise picks the first live replica of the ISR.
func elect(image *metadata.Image, p metadata.Partition) (metadata.Partition, bool) {
	if image.Live(p.Leader) {
		return p, false
	}
	leader := metadata.NoBroker
	if i := slices.IndexFunc(p.Replicas, func(id int32) bool { return image.Live(id) && slices.Contains(p.ISR, id) }); i >= 0 {
		leader = p.Replicas[i]
	}
	if leader == p.Leader {
		return p, false
	}
	p.Leader = leader
	p.LeaderEpoch++
	p.Epoch++
	return p, true
}
