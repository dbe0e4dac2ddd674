package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/handlers/internal/fetchsession"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/replica"
	"github.com/klamm/klamm/wire"
)

const readCommitted = 1

// briefWait is how long a fetch waits on its connection's goroutine. Under load that is enough, and saves handing it
// to another. A longer wait needs one, or nobody would notice the client leave.
const briefWait = 20 * time.Millisecond

// crowdedWait is how long a client that there is no room to keep waiting is left unheard, so that it does not spin.
const crowdedWait = 100 * time.Millisecond

// fetch answers at once if there are MinBytes to give, and otherwise waits for them up to MaxWaitMillis.
// Sessions came with v7, leader epochs with v9, reading from followers with v11, and topic ids with v13.
func (h *Handlers) fetch(ctx context.Context, call *wire.Call, req *kmsg.FetchRequest) wire.Reply {
	if req.Version < 4 {
		return h.fetchLegacy(*call, req)
	}
	return h.fetchBatches(ctx, call, req, false)
}

// fetchBatches only keeps the session in step if the client is throttled.
func (h *Handlers) fetchBatches(ctx context.Context, call *wire.Call, req *kmsg.FetchRequest, throttled bool) wire.Reply {
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	sessions, follower := h.fetcher(req)
	wanted, c := h.sessionRequest(req, follower), h.guard.caller(call)
	if h.guard != nil {
		wanted.Owner, wanted.Rights = c.Client, c.rights.revision
	}
	session, err := sessions.Open(wanted)
	if err != nil {
		resp.ErrorCode = errcode.Of(err)
		return wire.Reply{Response: resp}
	} else if throttled {
		resp.SessionID = session.Skip()
		return wire.Reply{Response: resp}
	}

	f := fetching{
		call: *call, session: session, find: h.findByName, limits: fetchsession.Limits{MaxBytes: min(int(req.MaxBytes), h.maxFetchBytes), Watermarks: h.rackAware},
		committedOnly: req.IsolationLevel == readCommitted, byFollower: follower != nil,
	}
	if f.limits.MinBytes = min(int(req.MinBytes), f.limits.MaxBytes); req.Version >= 13 {
		f.find = h.findByID
	}
	if h.guard != nil && follower == nil {
		f.find = c.readable(f.find, req.Version >= 13)
	}
	longest := millis(req.MaxWaitMillis)
	switch {
	case session.Read(f.find, f.limits) || longest <= 0:
		return h.finishFetch(f, resp)
	case !session.MayWait():
		reply := h.finishFetch(f, resp)
		reply.Mute = min(longest, crowdedWait)
		return reply
	case session.Wait(ctx, f.find, f.limits, min(longest, briefWait)) || longest <= briefWait:
		return h.finishFetch(f, resp)
	}
	return h.finishLater(f, resp, longest-briefWait)
}

func (h *Handlers) finishLater(f fetching, resp *kmsg.FetchResponse, longest time.Duration) wire.Reply {
	return wire.Reply{Later: func(ctx context.Context) wire.Reply {
		f.session.Wait(ctx, f.find, f.limits, longest)
		return h.finishFetch(f, resp)
	}}
}

func (h *Handlers) findByName(key fetchsession.Key) (*replica.Partition, error) {
	return h.replicas.Replica(key.Topic, key.Partition)
}

func (h *Handlers) findByID(key fetchsession.Key) (*replica.Partition, error) {
	return h.replicas.ReplicaByID(key.TopicID, key.Partition)
}

// fetching is a fetch under way.
type fetching struct {
	call                      wire.Call
	session                   *fetchsession.Session
	find                      fetchsession.Find
	limits                    fetchsession.Limits
	committedOnly, byFollower bool
}

// fetcher returns the run that a fetch comes from, if it is a follower's, and where its session is kept.
func (h *Handlers) fetcher(req *kmsg.FetchRequest) (*fetchsession.Cache, *metadata.Incarnation) {
	run := fetchingRun(req)
	switch {
	case run.ID < 0:
		return h.fetchSessions, nil
	case h.cluster.Image().Broker(run.ID) == nil:
		return h.fetchSessions, new(run)
	}
	return h.followerSessions.Of(run.ID), new(run)
}

// fetchingRun has a negative id for a consumer.
func fetchingRun(req *kmsg.FetchRequest) metadata.Incarnation {
	run := metadata.Incarnation{ID: req.ReplicaState.ID, Epoch: req.ReplicaState.Epoch}
	if req.Version < 15 { // with no epoch it never joins an ISR
		run.ID = req.ReplicaID
	}
	return run
}

func (h *Handlers) sessionRequest(req *kmsg.FetchRequest, follower *metadata.Incarnation) fetchsession.Request {
	r := fetchsession.Request{ID: req.SessionID, Epoch: req.SessionEpoch, ByTopicID: req.Version >= 13, Follower: follower}
	reader := replica.Reader{AnyReplica: req.Version >= 11, ReadCommitted: req.IsolationLevel == readCommitted && follower == nil}
	if h.rackAware {
		reader.Rack = req.Rack
	}
	for _, t := range req.Topics {
		r.Wanted = slices.Grow(r.Wanted, len(t.Partitions))
		for _, p := range t.Partitions {
			r.Wanted = append(r.Wanted, fetchsession.Wanted{
				Key: fetchsession.Key{Topic: t.Topic, TopicID: t.TopicID, Partition: p.Partition},
				ReadOptions: replica.ReadOptions{
					Reader: reader, LogStart: p.LogStartOffset, Offset: p.FetchOffset, MaxBytes: int(p.PartitionMaxBytes),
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

func (h *Handlers) finishFetch(f fetching, resp *kmsg.FetchResponse) wire.Reply {
	results, id := f.session.Finish()
	resp.SessionID = id
	reply, refused := wire.Reply{Response: resp, Records: make([]wire.Records, 0, len(results))}, false
	// The topics share one array, so that the fields which the records go into stay in place.
	partitions, first := make([]kmsg.FetchResponseTopicPartition, len(results)), 0
	for i, result := range results {
		if i == 0 || result.Topic != results[i-1].Topic || result.TopicID != results[i-1].TopicID {
			resp.Topics, first = append(resp.Topics, kmsg.FetchResponseTopic{Topic: result.Topic, TopicID: result.TopicID}), i
		}
		partitions[i], refused = f.partition(result, resp.Version), refused || result.Err != nil
		resp.Topics[len(resp.Topics)-1].Partitions = partitions[first : i+1]
		if result.Records.Len() > 0 {
			reply.Records = append(reply.Records, wire.Records{Field: &partitions[i].RecordBatches, From: result.Records})
		}
	}
	if refused {
		if h.hintInFetch(f.call, resp); f.byFollower {
			resp.Brokers = nil // it has their addresses from the metadata
		}
	}
	return reply
}

func (f fetching) partition(result fetchsession.Result, version int16) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.HighWatermark = result.Partition, -1
	p.RecordBatches = []byte{} // clients cannot read null here
	if result.Err != nil {
		p.ErrorCode = storageErrorFor(version >= 6, result.Err)
		if fetchsession.NotFound(result.Err) {
			p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{} // as in Kafka, and null after other errors
		}
		if f.byFollower && p.ErrorCode == kerr.OffsetOutOfRange.Code {
			p.LogStartOffset = result.LogStart // where it is to start over
		}
		return p
	}
	p.LogStartOffset, p.HighWatermark, p.LastStableOffset = result.LogStart, result.HighWatermark, result.LastStable
	switch {
	case result.Diverging != nil:
		p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = result.Diverging.Epoch, result.Diverging.End
	case result.Nearer != nil:
		p.PreferredReadReplica = *result.Nearer
	case f.committedOnly && !result.TooLarge:
		p.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, len(result.Aborted))
		for i, aborted := range result.Aborted {
			p.AbortedTransactions[i].ProducerID, p.AbortedTransactions[i].FirstOffset = aborted.ProducerID, aborted.FirstOffset
		}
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
