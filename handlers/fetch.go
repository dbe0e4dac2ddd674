package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/handlers/internal/fetchsession"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

const readCommitted = 1

// fetch answers at once if there are MinBytes to give, and otherwise waits for them up to MaxWaitMillis.
// Sessions came with v7, leader epochs with v9, and topic ids with v13.
func (h *Handlers) fetch(_ context.Context, _ *wire.Call, req *kmsg.FetchRequest) wire.Reply {
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	session, err := h.fetchSessions.Open(sessionRequest(req))
	if err != nil {
		resp.ErrorCode = errcode.Of(err)
		return wire.Reply{Response: resp}
	}

	byID, committedOnly := req.Version >= 13, req.IsolationLevel == readCommitted
	fromReplica := req.ReplicaID >= 0 && req.Version < 15 || req.ReplicaState.ID >= 0
	find := func(key fetchsession.Key) (*replica.Partition, error) {
		p, err := h.leader(byID, key.Topic, key.TopicID, key.Partition)
		if err == nil && fromReplica {
			return nil, kerr.NotLeaderForPartition // the partition has no followers
		}
		return p, err
	}
	limits := fetchsession.Limits{MaxBytes: min(int(req.MaxBytes), h.maxFetchBytes)}
	limits.MinBytes = min(int(req.MinBytes), limits.MaxBytes)
	longest := millis(req.MaxWaitMillis)

	if session.Read(find, limits) || longest <= 0 {
		return h.finishFetch(session, resp, committedOnly)
	}
	return wire.Reply{Later: func(ctx context.Context) wire.Reply {
		session.Wait(ctx, find, limits, longest)
		return h.finishFetch(session, resp, committedOnly)
	}}
}

func sessionRequest(req *kmsg.FetchRequest) fetchsession.Request {
	r := fetchsession.Request{ID: req.SessionID, Epoch: req.SessionEpoch, ByTopicID: req.Version >= 13}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			r.Wanted = append(r.Wanted, fetchsession.Wanted{
				Key: fetchsession.Key{Topic: t.Topic, TopicID: t.TopicID, Partition: p.Partition},
				ReadOptions: replica.ReadOptions{
					Offset: p.FetchOffset, MaxBytes: int(p.PartitionMaxBytes),
					LeaderEpoch: max(p.CurrentLeaderEpoch, replica.AnyEpoch), LastFetchedEpoch: max(p.LastFetchedEpoch, replica.AnyEpoch),
				},
			})
		}
	}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			r.Forgotten = append(r.Forgotten, fetchsession.Key{Topic: t.Topic, TopicID: t.TopicID, Partition: index})
		}
	}
	return r
}

func (h *Handlers) finishFetch(session *fetchsession.Session, resp *kmsg.FetchResponse, committedOnly bool) wire.Reply {
	results, id := session.Finish()
	resp.SessionID = id
	reply := wire.Reply{Response: resp}
	// The topics share one array, so that the fields which the records go into stay in place.
	partitions, first := make([]kmsg.FetchResponseTopicPartition, len(results)), 0
	for i, result := range results {
		if i == 0 || result.Topic != results[i-1].Topic || result.TopicID != results[i-1].TopicID {
			resp.Topics, first = append(resp.Topics, kmsg.FetchResponseTopic{Topic: result.Topic, TopicID: result.TopicID}), i
		}
		partitions[i] = fetchedPartition(result, resp.Version, committedOnly)
		if code := partitions[i].ErrorCode; resp.Version >= 16 && (code == kerr.NotLeaderForPartition.Code || code == kerr.FencedLeaderEpoch.Code) {
			h.nameLeader(&partitions[i], result.Key)
		}
		resp.Topics[len(resp.Topics)-1].Partitions = partitions[first : i+1]
		if result.Records.Len() > 0 {
			reply.Records = append(reply.Records, wire.Records{Field: &partitions[i].RecordBatches, From: result.Records})
		}
	}
	return reply
}

// nameLeader tells a reader that was refused who leads now, and in which epoch (KIP-951).
func (h *Handlers) nameLeader(answer *kmsg.FetchResponseTopicPartition, key fetchsession.Key) {
	if t := h.cluster.Image().TopicByID(key.TopicID); t != nil {
		if p := t.Partition(key.Partition); p != nil {
			answer.CurrentLeader.LeaderID, answer.CurrentLeader.LeaderEpoch = p.Leader, p.LeaderEpoch
		}
	}
}

func fetchedPartition(result fetchsession.Result, version int16, committedOnly bool) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.HighWatermark = result.Partition, -1
	p.RecordBatches = []byte{} // clients cannot read null here
	if result.Err != nil {
		p.ErrorCode = storageErrorFor(version >= 6, result.Err)
		if p.ErrorCode == kerr.UnknownTopicOrPartition.Code || p.ErrorCode == kerr.UnknownTopicID.Code {
			p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{} // as in Kafka, and null after other errors
		}
		return p
	}
	p.LogStartOffset, p.HighWatermark, p.LastStableOffset = result.LogStart, result.HighWatermark, result.HighWatermark
	if result.Diverging != nil {
		p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = result.Diverging.Epoch, result.Diverging.End
	} else if committedOnly && !result.TooLarge {
		p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
	}
	return p
}

// storageErrorFor is errcode.Of, with a retriable stand-in for clients that predate KAFKA_STORAGE_ERROR.
func storageErrorFor(known bool, err error) int16 {
	if code := errcode.Of(err); known || code != kerr.KafkaStorageError.Code {
		return code
	}
	return kerr.NotLeaderForPartition.Code
}
