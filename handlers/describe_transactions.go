package handlers

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/txn"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/re2"
	"github.com/klamm/klamm/wire"
)

const (
	// maxDescribedPartitions bounds the partitions of all transactions in one response.
	maxDescribedPartitions = 500_000
	maxPatternBytes        = 4096
)

func (h *Handlers) describeTransactions(ctx context.Context, _ *wire.Call, req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeTransactionsResponse)
	described := 0
	for _, id := range req.TransactionalIDs {
		d, err := h.transactions.Describe(ctx, id)
		if described += len(d.Partitions); described > maxDescribedPartitions {
			d, err = txn.Description{}, kerr.PolicyViolation
		}
		answer := kmsg.DescribeTransactionsResponseTransactionState{
			ErrorCode: errcode.Of(err), TransactionalID: id, State: d.State, TimeoutMillis: int32(d.Timeout.Milliseconds()),
			StartTimestamp: d.StartMs, ProducerID: d.ID, ProducerEpoch: d.Epoch,
		}
		for topic, partitions := range d.Partitions.ByTopic() {
			answer.Topics = append(answer.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic, Partitions: partitions})
		}
		resp.TransactionStates = append(resp.TransactionStates, answer)
	}
	return resp
}

// listTransactions filters by state and producer, from v1 by age, and from v2 by a pattern for the whole id.
func (h *Handlers) listTransactions(ctx context.Context, _ *wire.Call, req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ListTransactionsResponse)
	matches, err := wholeMatch(emptyIfNull(req.TransactionalIDPattern))
	var all []txn.Description
	if err == nil {
		all, err = h.transactions.List(ctx)
	}
	if resp.ErrorCode = errcode.Of(err); err != nil {
		return resp
	}
	slices.Sort(req.ProducerIDFilters)
	states := map[string]bool{}
	for _, name := range req.StateFilters {
		if !states[name] && !txn.IsState(name) {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
		states[name] = true
	}
	nowMs := time.Now().UnixMilli()
	resp.TransactionStates = slices.Grow(resp.TransactionStates, len(all))
	for _, d := range all {
		_, listed := slices.BinarySearch(req.ProducerIDFilters, d.ID)
		if (listed || len(req.ProducerIDFilters) == 0) && (states[d.State] || len(states) == 0) &&
			(req.DurationFilterMillis < 0 || nowMs-d.StartMs > req.DurationFilterMillis) && matches(d.TransactionalID) {
			resp.TransactionStates = append(resp.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: d.TransactionalID, ProducerID: d.ID, TransactionState: d.State})
		}
	}
	return resp
}

// wholeMatch compiles an RE2 pattern. The empty one matches everything.
func wholeMatch(pattern string) (func(string) bool, error) {
	if pattern == "" {
		return func(string) bool { return true }, nil
	}
	re, _, err := re2.Compile(pattern, re2.Limits{MaxBytes: maxPatternBytes})
	if err != nil {
		return nil, err
	}
	return re.MatchString, nil
}
