package controller

import (
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/metadata"
)

// Settle makes every partition agree with the brokers and the settings, and drops half-made topics whose creator is
// gone.
func Settle(d *metadata.Draft) error {
	defaults := sharedSettings(&d.Image)
	for t := range internalFirst(&d.Image) {
		if t.Hidden() && !d.LiveRun(*t.Creator) {
			if d.Full() {
				return metadata.ErrUnfinished
			}
			d.DeleteTopic(t)
		} else if err := settleTopic(d, t, defaults); err != nil {
			return err
		}
	}
	return nil
}

// internalFirst yields every topic, beginning with those that all clients wait for.
func internalFirst(image *metadata.Image) iter.Seq[*metadata.Topic] {
	return func(yield func(*metadata.Topic) bool) {
		for _, name := range []string{metadata.OffsetsTopic, metadata.TransactionsTopic} {
			if t := image.TopicOrHidden(name); t != nil && !yield(t) {
				return
			}
		}
		for t := range image.TopicsAndHidden() {
			if !metadata.Internal(t.Name) && !yield(t) {
				return
			}
		}
	}
}

func settleTopic(d *metadata.Draft, t *metadata.Topic, defaults config.Values) error {
	r := rulesOf(&d.Image, t, defaults)
	for index, p := range t.Partitions() {
		if next := r.settled(*p); !same(&next, p) {
			if d.Full() {
				return metadata.ErrUnfinished
			}
			put(d, t, index, next)
		}
	}
	return nil
}

// update stores an edited copy of a partition, settled.
func update(d *metadata.Draft, t *metadata.Topic, index int32, edited metadata.Partition) {
	if next := rulesOf(&d.Image, t, sharedSettings(&d.Image)).settled(edited); !same(&next, t.Partition(index)) {
		put(d, t, index, next)
	}
}

// put raises the epochs that a change calls for.
func put(d *metadata.Draft, t *metadata.Topic, index int32, next metadata.Partition) {
	last := t.Partition(index)
	if next.Leader != last.Leader {
		next.LeaderEpoch = last.LeaderEpoch + 1
	}
	if !sameReplicas(&next, last) {
		next.Epoch = last.Epoch + 1
	}
	d.PutPartition(t.Name, index, next)
}

func sameReplicas(a, b *metadata.Partition) bool {
	return a.Leader == b.Leader && a.LeaderEpoch == b.LeaderEpoch && a.MinISR == b.MinISR &&
		slices.Equal(a.Replicas, b.Replicas) && slices.Equal(a.ISR, b.ISR) &&
		slices.Equal(a.Eligible, b.Eligible) && slices.Equal(a.LastKnown, b.LastKnown) && slices.Equal(a.Damaged, b.Damaged) &&
		slices.Equal(a.Adding, b.Adding) && slices.Equal(a.Removing, b.Removing)
}

func same(a, b *metadata.Partition) bool {
	return sameReplicas(a, b) && a.Unclean == b.Unclean && a.Deleted == b.Deleted &&
		maps.Equal(a.Ends, b.Ends) && maps.Equal(a.Compacted, b.Compacted)
}

// sharedSettings are the defaults that all brokers must agree on. Where they started with different ones, the safest
// holds.
func sharedSettings(image *metadata.Image) config.Values {
	minISR, unclean := 1, true
	for _, b := range image.Brokers() {
		minISR, unclean = max(minISR, b.MinISR), unclean && b.Unclean
	}
	return config.Values{Cluster: image.BrokerConfigs(metadata.EveryBroker), Startup: map[string]string{
		config.MinInSyncReplicas.Name: strconv.Itoa(minISR),
		config.UncleanElection.Name:   strconv.FormatBool(unclean),
	}}
}

func rulesOf(image *metadata.Image, t *metadata.Topic, defaults config.Values) rules {
	values := defaults.ForTopic(t.Configs)
	return rules{image: image, minISR: config.MinInSyncReplicas.Of(values), unclean: config.UncleanElection.Of(values)}
}

// The sets of replicas are shared between images, so these helpers copy what they change.

func with(ids []int32, id int32) []int32 {
	if slices.Contains(ids, id) {
		return ids
	}
	return append(slices.Clip(ids), id)
}

func without(ids []int32, unwanted ...int32) []int32 {
	drop := func(id int32) bool { return slices.Contains(unwanted, id) }
	if !slices.ContainsFunc(ids, drop) {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), drop)
}

func withEntry[V any](entries map[int32]V, id int32, value V) map[int32]V {
	next := map[int32]V{}
	maps.Copy(next, entries)
	next[id] = value
	return next
}

func withoutEntry[V any](entries map[int32]V, id int32) map[int32]V {
	if _, ok := entries[id]; ok {
		entries = maps.Clone(entries)
		delete(entries, id)
	}
	return entries
}
