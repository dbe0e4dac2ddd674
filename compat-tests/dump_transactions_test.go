//go:build compat

package compat

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestKafkasDumpToolReadsTransactions(t *testing.T) {
	t.Parallel()
	broker := harness.Serve(t, settings{"transaction.state.log.num.partitions": "1"})
	createTopic(t, broker.Addr, "dumped", 1, nil)
	client := newFranz(t, broker.Addr, kgo.TransactionalID("job"), kgo.DefaultProduceTopic("dumped"))
	for _, verdict := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
		must(t, client.EndTransaction(t.Context(), verdict))
	}
	// A write is taken only once the transaction before it is complete.
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), kgo.StringRecord("open")).FirstErr())
	must(t, broker.Stop())

	d := dump(t, files(t, broker, "__transaction_state-0/*.log"), "--transaction-log-decoder")
	d.checkNoComplaint(t)
	const open = `"transactionPartitions":\[\{"topic":"dumped","partitionIds":\[0\]\}\]`
	for _, state := range []string{
		`"producerEpoch":0,.*"transactionStatus":"Empty",`, `"producerEpoch":0,.*"transactionStatus":"Ongoing",` + open,
		`"producerEpoch":1,.*"transactionStatus":"PrepareCommit",` + open + `.*"clientTransactionVersion":2`, `"producerEpoch":1,.*"transactionStatus":"CompleteCommit",`,
		`"producerEpoch":2,.*"transactionStatus":"PrepareAbort",` + open, `"producerEpoch":2,.*"transactionStatus":"CompleteAbort",`,
	} {
		d.checkShows(t, `"transactionalId":"job".*`+state)
	}

	d = dump(t, slices.Concat(files(t, broker, "dumped-0/*.log"), files(t, broker, "dumped-0/*.txnindex")), "--deep-iteration")
	d.checkNoComplaint(t)
	d.checkShows(t, `^\| offset: 1 .* endTxnMarker: COMMIT coordinatorEpoch: \d+$`)
	d.checkShows(t, `^\| offset: 3 .* endTxnMarker: ABORT coordinatorEpoch: \d+$`)
	d.checkShows(t, `producerId: \d+ firstOffset: 2 lastOffset: 3 lastStableOffset: 4$`)
}
