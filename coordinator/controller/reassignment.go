package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
)

// Reassignment moves a partition to other brokers. Until they are in sync it has both the old and the new replicas.
type Reassignment struct {
	Topic     string
	Partition int32
	// Target is the replicas to end with. Nil cancels the reassignment in progress.
	Target []int32
	// KeepFactor refuses a target with another number of replicas.
	KeepFactor bool
}

// Reassign begins, redirects or cancels a reassignment.
func Reassign(d *metadata.Draft, r Reassignment) error {
	t, p, err := find(&d.Image, r.Topic, r.Partition)
	if err != nil {
		return err
	}
	if r.Target == nil {
		err = cancel(rulesOf(&d.Image, t, sharedSettings(&d.Image)), &p)
	} else {
		err = retarget(&d.Image, &p, r)
	}
	if err == nil {
		update(d, t, r.Partition, p)
	}
	return err
}

func retarget(image *metadata.Image, p *metadata.Partition, r Reassignment) error {
	if err := checkBrokers(image, r.Target); err != nil {
		return err
	}
	if factor := len(p.Replicas) - len(p.Removing); r.KeepFactor && len(r.Target) != factor {
		return errcode.New(kerr.InvalidReplicationFactor, "the replication factor would change from %d to %d", factor, len(r.Target))
	}
	// Those that an earlier reassignment brought stay until this one is over, since they may be the only full copies.
	settled := without(p.Replicas, p.Adding...)
	p.Adding = slices.Sorted(slices.Values(without(r.Target, settled...)))
	p.Removing = slices.Sorted(slices.Values(without(p.Replicas, r.Target...)))
	p.Replicas = slices.Concat(r.Target, p.Removing)
	return nil
}

func cancel(r rules, p *metadata.Partition) error {
	if !p.Reassigning() {
		return kerr.NoReassignmentInProgress
	}
	if !r.unclean && !slices.ContainsFunc(without(p.Replicas, p.Adding...), p.Trusted) {
		return errcode.New(kerr.InvalidReplicaAssignment, "only the new replicas hold every committed record, so cancelling would lose some")
	}
	drop(p, p.Adding)
	return nil
}

// finishReassignment drops the old replicas once the new ones are in sync, and no fewer copies would be left:
// neither than the old ones have in the ISR, nor than the minimum, below which eligible replicas count as copies too.
func finishReassignment(p *metadata.Partition, minISR int) {
	if !p.Reassigning() || len(without(p.Adding, p.ISR...)) > 0 {
		return
	}
	staying, target := len(without(p.ISR, p.Removing...)), len(p.Replicas)-len(p.Removing)
	if staying > 0 && staying >= min(max(len(without(p.ISR, p.Adding...)), minISR), target) {
		drop(p, p.Removing)
	}
}

// drop ends a reassignment without some of its replicas.
func drop(p *metadata.Partition, ids []int32) {
	for _, id := range ids {
		distrust(p, id)
	}
	if len(ids) > 0 { // should one be added again, what it fetches before it has deleted its log must not count
		p.LeaderEpoch++
	}
	p.Replicas, p.Damaged = without(p.Replicas, ids...), without(p.Damaged, ids...)
	p.Adding, p.Removing = nil, nil
}

// Widen gives an internal topic, which began with the brokers that there were, the replicas that it should have.
func Widen(d *metadata.Draft, topic string, factor int) error {
	t := d.Topic(topic)
	if t == nil {
		return nil
	}
	brokers := spread(&d.Image)
	for index, p := range t.Partitions() {
		if p.Reassigning() || len(p.Replicas) >= factor {
			continue
		}
		target := pick(&d.Image, p.Replicas, turn(brokers, 0, int(index)), factor)
		if len(target) == len(p.Replicas) {
			continue
		}
		if d.Full() {
			return metadata.ErrUnfinished
		}
		first := int(index) % len(target) // or the first broker would stay every group's coordinator
		if err := Reassign(d, Reassignment{Topic: topic, Partition: index, Target: slices.Concat(target[first:], target[:first])}); err != nil {
			return err
		}
	}
	return nil
}
