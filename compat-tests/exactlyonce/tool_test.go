//go:build compat && slow

package exactlyonce

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

func TestToolShowsAndTerminatesAnOpenTransaction(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		c.create(1, "ledger")
		done := c.begin("done", "kept")
		must(t, done.EndTransaction(harness.Context(t), kgo.TryCommit))
		c.awaitStable("ledger")
		open := c.begin("open", "dropped") // at offset 2, after a record and its marker

		c.checkTool("list",
			fmt.Sprintf("done %d %d CompleteCommit", done.coordinator, done.id),
			fmt.Sprintf("open %d %d Ongoing", open.coordinator, open.id))
		c.checkTool("describe --transactional-id open",
			fmt.Sprintf(`%d open %d %d Ongoing 600000 \d{13} \d+ ledger-0`, open.coordinator, open.id, open.epoch))
		c.checkTool("describe-producers --topic ledger --partition 0",
			fmt.Sprintf(`%d %d \d+ -1 \d{13} None`, done.id, done.epoch+1), // its commit began a new epoch
			fmt.Sprintf(`%d %d -1 0 \d{13} 2`, open.id, open.epoch))
		c.checkTool(findHanging) // old enough, but its coordinator knows of it

		c.checkTool("forceTerminateTransaction --transactionalId open")
		checkSame(t, c.read("ledger", kgo.ReadCommitted()), contents{0: {"kept"}})
		err := open.EndTransaction(harness.Context(t), kgo.TryCommit)
		if !errors.Is(err, kerr.ProducerFenced) && !errors.Is(err, kerr.InvalidProducerEpoch) {
			t.Errorf("the terminated producer's commit returned %v, want it fenced", err)
		}
	})
}

func TestToolFindsAndAbortsAHangingTransaction(t *testing.T) {
	onOneAndThree(t, nil, func(t *testing.T, c cluster) {
		c.create(1, "ledger")
		hanging := c.begin("hanging", "dropped")
		c.write("ledger", contents{0: {"held back"}})
		// Now nobody is left to end the transaction.
		_, err := c.admin.DeleteTopic(harness.Context(t), "__transaction_state")
		must(t, err)
		harness.Eventually(t, func() error {
			listed, err := c.admin.ListTransactions(harness.Context(t), nil, nil)
			if err == nil && len(listed) > 0 {
				return fmt.Errorf("the coordinators still list %v", listed.TransactionalIDs())
			}
			return err
		})

		c.checkTool(findHanging, fmt.Sprintf(`ledger 0 %d %d -1 0 \d{13} \d+`, hanging.id, hanging.epoch))
		c.checkTool("abort --topic ledger --partition 0 --start-offset 0")
		c.checkTool(findHanging)
		checkSame(t, c.read("ledger", kgo.ReadCommitted()), contents{0: {"held back"}})
	})
}

const findHanging = "find-hanging --topic ledger --max-transaction-timeout 0"

// transaction is a producer with an open transaction.
type transaction struct {
	*kgo.Client
	id          int64
	epoch       int16
	coordinator int32
}

func (c cluster) begin(transactionalID, value string) transaction {
	c.t.Helper()
	producer := c.Client(c.t, kgo.TransactionalID(transactionalID), kgo.TransactionTimeout(10*time.Minute))
	must(c.t, producer.BeginTransaction())
	must(c.t, producer.ProduceSync(harness.Context(c.t), &kgo.Record{Topic: "ledger", Value: []byte(value)}).FirstErr())
	id, epoch, err := producer.ProducerID(harness.Context(c.t))
	must(c.t, err)
	return transaction{producer, id, epoch, c.coordinator(c.admin.FindTxnCoordinators, transactionalID).ID}
}

// checkTool runs Kafka's transactions tool. Below its heading it must print one row for each pattern, in any order.
func (c cluster) checkTool(args string, patterns ...string) {
	c.t.Helper()
	output := harness.Run(c.t, harness.Tool("TransactionsCommand", strings.Fields("--bootstrap-server "+c.Bootstrap()+" "+args)...))
	var rows []string
	for line := range strings.Lines(output.Stdout) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	rows = rows[min(1, len(rows)):]
	matches := len(rows) == len(patterns) && output.Stderr == ""
	for _, pattern := range patterns {
		matches = matches && slices.ContainsFunc(rows, regexp.MustCompile("^"+pattern+"$").MatchString)
	}
	if !matches {
		c.t.Errorf("%s printed\n%s%s\nwant the rows %q", args, output.Stdout, output.Stderr, patterns)
	}
}
