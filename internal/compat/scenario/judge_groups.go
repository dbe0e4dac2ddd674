package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// consumerProtocol stands in groupState.protocol for a group with group.protocol=consumer.
const consumerProtocol = "consumer"

type groupState struct {
	state    string
	protocol string // the assignor, or consumerProtocol
	members  []member
}

type member struct {
	id, clientID string
	instanceID   *string
	partitions   []int32 // of any topic
}

func (j *judge) describeGroup(ctx context.Context, group string) (groupState, error) {
	classic, err := j.DescribeGroups(ctx, group)
	if g := classic[group]; err == nil && g.Err == nil && g.State != "Dead" {
		state := groupState{state: g.State, protocol: g.Protocol}
		for _, m := range g.Members {
			one := member{id: m.MemberID, clientID: m.ClientID, instanceID: m.InstanceID}
			if assigned, ok := m.Assigned.AsConsumer(); ok {
				for _, topic := range assigned.Topics {
					one.partitions = append(one.partitions, topic.Partitions...)
				}
			}
			state.members = append(state.members, one)
		}
		return state, nil
	}
	modern, modernErr := j.DescribeConsumerGroups(ctx, group)
	g := modern[group]
	if modernErr != nil || g.Err != nil {
		return groupState{}, errors.Join(errors.New("the broker knows no such group"), err)
	}
	state := groupState{state: g.State, protocol: consumerProtocol}
	for _, m := range g.Members {
		one := member{id: m.MemberID, clientID: m.ClientID, instanceID: m.InstanceID}
		m.Assignment.Each(func(_ string, partition int32) { one.partitions = append(one.partitions, partition) })
		state.members = append(state.members, one)
	}
	return state, nil
}

// awaitGroup waits for a stable group of that size, which shares one topic's partitions evenly and each once.
// The members' client ids, if any are given, must be those.
func (t *trial) awaitGroup(group string, size, partitions int, clientIDs ...string) (g groupState) {
	t.await(fmt.Sprintf("a stable group of %d members %v that share %d partitions evenly", size, clientIDs, partitions), func() (err error) {
		if g, err = t.admin().describeGroup(t.ctx, group); err != nil {
			return err
		}
		settled := g.state == "Stable" && len(g.members) == size
		var held []int32
		var shares []string
		for _, m := range g.members {
			held = append(held, m.partitions...)
			shares = append(shares, fmt.Sprint(m.clientID, " with ", m.partitions))
			even := len(m.partitions) >= partitions/size && len(m.partitions) <= (partitions+size-1)/size
			settled = settled && even
		}
		for _, clientID := range clientIDs {
			settled = settled && g.find(clientID) >= 0
		}
		slices.Sort(held)
		if !settled || len(held) != partitions || len(slices.Compact(held)) != partitions {
			return fmt.Errorf("%s, with the members %q", g.state, shares)
		}
		return nil
	})
	return g
}

func (g groupState) find(clientID string) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.clientID == clientID })
}

// member is for a client id that awaitGroup was given.
func (g groupState) member(clientID string) member { return g.members[g.find(clientID)] }

func (t *trial) commits(group, topic string) (byPartition, error) {
	fetched, err := t.admin().FetchOffsets(t.ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	} else if err != nil {
		// kgo keeps asking a coordinator that refuses connections, so the next look takes a new client.
		t.judge.Close()
		t.judge = nil
		t.admin()
	}
	offsets := byPartition{}
	for partition, o := range fetched[topic] {
		offsets[partition] = o.At
	}
	maps.DeleteFunc(offsets, func(_ int32, offset int64) bool { return offset < 0 })
	return offsets, errors.Join(err, fetched.Error())
}

// expectCommits looks once, since a commit that was acknowledged must show.
func (t *trial) expectCommits(group, topic string, want byPartition) {
	var got byPartition
	t.await("the group's commits", func() (err error) {
		got, err = t.commits(group, topic)
		return err
	})
	t.equal("commits by partition", want, got)
}

func (t *trial) awaitCommits(group, topic string, want byPartition) {
	awaitEqual(t, "commits by partition", want, func() (byPartition, error) { return t.commits(group, topic) })
}

func (t *trial) setCommits(group, topic string, offsets byPartition) {
	var all kadm.Offsets
	for partition, offset := range offsets {
		all.AddOffset(topic, partition, offset, -1)
	}
	t.await("the runner to commit offsets", func() error { return t.admin().CommitAllOffsets(t.ctx, group, all) })
}
