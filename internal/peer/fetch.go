package peer

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/log"
)

// MaxChanges is how many partitions one fetch may add, move or forget, so that the leader takes it as a small request.
const MaxChanges = 5000

// Wanted is where a follower's log ends.
type Wanted struct {
	log.PartitionID
	LeaderEpoch int32
	// LastEpoch is the epoch of its last batch, by which the leader tells whether their logs have diverged.
	LastEpoch        int32
	Offset, LogStart int64
}

// Answer is what a leader says of a partition.
type Answer struct {
	log.PartitionID
	Err                     error
	Records                 []byte
	LogStart, HighWatermark int64
	Diverging               *log.EpochEnd
}

// Session is a follower's fetch session, which lasts as long as its connection.
type Session struct {
	Conn     *Conn
	Follower metadata.Incarnation
	// Wait is how long the leader may hold a fetch for which it has nothing.
	Wait                     time.Duration
	MaxBytes, PartitionBytes int32

	id, epoch int32
}

// Fetch tells the leader what has changed since the last one, and returns the partitions for which it has news.
func (s *Session) Fetch(changed []Wanted, forgotten []log.PartitionID) ([]Answer, error) {
	req := fetchRequest(s.Follower)
	req.MaxWaitMillis, req.MinBytes, req.MaxBytes = int32(s.Wait.Milliseconds()), 1, s.MaxBytes
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	for i, w := range changed {
		if i == 0 || w.Topic != changed[i-1].Topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{TopicID: w.Topic})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch, p.PartitionMaxBytes = w.Index, w.LeaderEpoch, s.PartitionBytes
		p.FetchOffset, p.LastFetchedEpoch, p.LogStartOffset = w.Offset, w.LastEpoch, w.LogStart
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
	}
	for _, id := range forgotten {
		req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{TopicID: id.Topic, Partitions: []int32{id.Index}})
	}

	resp := req.ResponseKind().(*kmsg.FetchResponse)
	if err := s.Conn.call(req, resp, s.Wait, math.MaxInt32); err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return nil, err
	}
	all := answers(resp)
	if len(all) > 0 && errors.Is(all[0].Err, kerr.TopicAuthorizationFailed) {
		return nil, errors.New("the leader denies this broker's principal ClusterAction: add it to super.users, or give it that ACL on the cluster")
	}
	if s.id, s.epoch = resp.SessionID, s.epoch%math.MaxInt32+1; s.id == 0 { // as after the last partition is forgotten
		if s.epoch = 0; len(changed) > 0 {
			return nil, errors.New("the leader keeps no fetch session for this broker")
		}
	}
	return all, nil
}

func answers(resp *kmsg.FetchResponse) (all []Answer) {
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			a := Answer{
				PartitionID: log.PartitionID{Topic: t.TopicID, Index: p.Partition}, Err: kerr.ErrorForCode(p.ErrorCode),
				Records: p.RecordBatches, LogStart: p.LogStartOffset, HighWatermark: p.HighWatermark,
			}
			if p.DivergingEpoch.EndOffset >= 0 {
				a.Diverging = &log.EpochEnd{Epoch: p.DivergingEpoch.Epoch, End: p.DivergingEpoch.EndOffset}
			}
			all = append(all, a)
		}
	}
	return all
}

// Nudge makes a leader answer the fetch that it holds for a follower, which has a partition to add. It is a fetch of
// nothing, outside the session.
func (c *Conn) Nudge(follower metadata.Incarnation) error {
	req := fetchRequest(follower)
	return c.call(req, req.ResponseKind(), 0, smallResponse)
}

func fetchRequest(follower metadata.Incarnation) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.ReplicaState.ID, req.ReplicaState.Epoch = 17, follower.ID, follower.Epoch
	return req
}
