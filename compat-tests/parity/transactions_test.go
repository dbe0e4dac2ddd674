//go:build compat

package parity

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactor is what a transactional producer says of itself.
type transactor struct {
	id       string
	producer int64
	epoch    int16
}

func (p transactor) init() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{TransactionalID: &p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, TransactionTimeoutMillis: 600_000}
}

func (p transactor) add(t topic, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.name, Partitions: partitions}},
		Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
			TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch,
			Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: t.name, Partitions: partitions}},
		}},
	}
}

func (p transactor) verify(t topic, partitions ...int32) *kmsg.AddPartitionsToTxnRequest {
	return edited(p.add(t, partitions...), func(r *kmsg.AddPartitionsToTxnRequest) { r.Transactions[0].VerifyOnly = true })
}

func (p transactor) produce(t topic, partition, sequence int32) *kmsg.ProduceRequest {
	b := records("a").from(p.producer, p.epoch, sequence).with(transactionalFlag)
	return edited(produce(t, partition, b), func(r *kmsg.ProduceRequest) { r.TransactionID = &p.id })
}

func (p transactor) addOffsets(group string) *kmsg.AddOffsetsToTxnRequest {
	return &kmsg.AddOffsetsToTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: group}
}

func (p transactor) commit(m member, t topic, offset int64, partitions ...int32) *kmsg.TxnOffsetCommitRequest {
	req := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Group: m.group, MemberID: m.id, InstanceID: m.instance,
		Generation: m.generation, Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: t.name, TopicID: t.id}},
	}
	for _, index := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions,
			kmsg.TxnOffsetCommitRequestTopicPartition{Partition: index, Offset: offset, LeaderEpoch: 3, Metadata: new("note")})
	}
	return req
}

func (p transactor) end(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{TransactionalID: p.id, ProducerID: p.producer, ProducerEpoch: p.epoch, Commit: commit}
}

func (p transactor) marker(t topic, commit bool, coordinatorEpoch int32, partitions ...int32) *kmsg.WriteTxnMarkersRequest {
	return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
		ProducerID: p.producer, ProducerEpoch: p.epoch, Committed: commit, CoordinatorEpoch: coordinatorEpoch,
		Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: partitions}},
	}}}
}

func (p transactor) plus(epochs int16) transactor {
	return transactor{p.id, p.producer, p.epoch + epochs}
}

// pretenders are the ways to get a producer wrong.
func (p transactor) pretenders() []transactor {
	return []transactor{
		p.plus(2), p.plus(-2), {p.id, 1 << 40, p.epoch}, {p.id, -1, p.epoch}, {p.id + "-missing", p.producer, p.epoch}, {"", p.producer, p.epoch},
	}
}

func describeTransactions(ids ...string) *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: ids}
}

func committedOnly(req *kmsg.FetchRequest) *kmsg.FetchRequest {
	return edited(req, func(r *kmsg.FetchRequest) { r.IsolationLevel = 1 })
}

func stable(req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchRequest {
	return edited(req, func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true })
}

// transactor begins with epoch 2, so that there are earlier ones.
func (s *scenario) transactor(name ...any) (p transactor) {
	s.t.Helper()
	for range 3 {
		p = s.initialise(transactor{s.name(name...), -1, -1})
	}
	return p
}

// initialise asks Kafka again while it is busy, as a client does. It returns p if that is refused.
func (s *scenario) initialise(p transactor) transactor {
	s.t.Helper()
	req := p.init()
	req.Version = s.version(kmsg.InitProducerID)
	var responses [2]kmsg.Response
	for side, sent := range s.forBoth(req) {
		s.must(side, req, s.connections()[side].poll(sent, func(resp kmsg.Response) bool {
			responses[side] = resp
			return resp.(*kmsg.InitProducerIDResponse).ErrorCode != kerr.ConcurrentTransactions.Code
		}))
	}
	s.judge(req, responses)
	if given := responses[kafka].(*kmsg.InitProducerIDResponse); given.ErrorCode == 0 {
		p.producer, p.epoch = given.ProducerID, given.ProducerEpoch
	}
	return p
}

// finish ends a transaction, and returns the producer for the next.
func (s *scenario) finish(p transactor, commit bool) transactor {
	s.t.Helper()
	if ended := s.send(p.end(commit)).(*kmsg.EndTxnResponse); ended.ErrorCode == 0 && ended.Version >= 5 {
		p.producer, p.epoch = ended.ProducerID, ended.ProducerEpoch
	}
	s.awaitMarkers(p)
	return p
}

func (s *scenario) awaitMarkers(p transactor) {
	s.t.Helper()
	await(s.differing(), describeTransactions(p.id), func(r *kmsg.DescribeTransactionsResponse) bool {
		return !strings.HasPrefix(r.TransactionStates[0].State, "Prepare")
	})
}

// inEachState yields a new producer in each state that lasts. Its transactions end at the version that is sent now.
func (s *scenario) inEachState(t topic, name ...any) func(func(transactor) bool) {
	return func(yield func(transactor) bool) {
		for _, state := range []string{"empty", "ongoing", "committed", "aborted"} {
			p := s.transactor(append(slices.Clone(name), "-", state)...)
			if state != "empty" {
				s.sendAt(3, p.add(t, 0))
			}
			if state == "committed" || state == "aborted" {
				p = s.finish(p, state == "committed")
			}
			if !yield(p) {
				return
			}
		}
	}
}

func TestInitProducerIDOfATransaction(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for v := range s.versions(kmsg.InitProducerID) {
		for _, timeout := range []int32{-1, 0, 1, 900_000, 900_001} {
			s.send(edited(transactor{s.name("timeout"), -1, -1}.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = timeout }))
		}
		for p := range s.inEachState(orders, "replaced", v) {
			s.initialise(transactor{p.id, -1, -1})
			s.awaitMarkers(p)
			s.initialise(p)
		}
		if v < 3 {
			continue
		}
		for p := range s.inEachState(orders, "going-on", v) {
			next := s.initialise(p)
			s.awaitMarkers(p)
			s.initialise(p) // a retry
			s.initialise(next)
			for _, pretender := range append(next.pretenders()[:5], p) {
				s.initialise(pretender)
			}
			s.awaitMarkers(p)
		}
	}
	busy, stale := s.transactor("busy"), s.transactor("stale")
	s.sendAt(3, busy.add(orders, 0))
	s.differing("busy-ids-wait").send(transactor{busy.id, -1, -1}.init())
	s.sendAt(3, stale.add(orders, 0))
	s.differing("stale-producers-abort-nothing").send(stale.plus(-2).init())
}

func TestAddPartitionsToTxn(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 3)
	for v := range s.versions(kmsg.AddPartitionsToTxn) {
		for p := range s.inEachState(orders, v) {
			for _, pretender := range p.pretenders() {
				s.send(pretender.add(orders, 1))
				s.send(pretender.verify(orders, 0))
			}
			s.send(p.add(orders, 1, 3, -1))
			s.send(p.add(s.missing(), 0))
			if v < 4 {
				s.send(p.add(topic{name: "__transaction_state"}, 0, 50))
				s.send(p.add(topic{name: "__consumer_offsets"}, 0))
			}
			s.send(p.verify(orders, 0, 1))
			s.send(p.verify(orders, 0, 3))
			s.send(describeTransactions(p.id))
			s.send(p.add(orders))
			s.send(describeTransactions(p.id))
			s.send(p.add(orders, 2, 2, 0))
			s.send(describeTransactions(p.id))
		}
	}
}

func TestAddOffsetsToTxn(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for v := range s.versions(kmsg.AddOffsetsToTxn) {
		for p := range s.inEachState(orders, v) {
			for _, sender := range append(p.pretenders(), p, p) {
				s.send(sender.addOffsets("group"))
			}
			s.send(p.addOffsets(""))
			s.send(describeTransactions(p.id))
		}
	}
}

func TestEndTxn(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	for v := range s.versions(kmsg.EndTxn) {
		for _, commit := range []bool{false, true} {
			for p := range s.inEachState(orders, v, commit) {
				for _, pretender := range append(p.pretenders(), p.plus(-1), p.plus(1)) {
					s.send(pretender.end(commit))
				}
				next := s.finish(p, commit)
				s.finish(p, commit)
				s.finish(p, !commit)
				s.finish(next, !commit)
			}
		}
	}
	s.send(committedOnly(fetch(orders, 0, 0)))
}

func TestATransactionThatTimesOut(t *testing.T) {
	s := begin(t)
	orders, p := s.topic("orders", 1), s.transactor("slow")
	s.send(edited(p.init(), func(r *kmsg.InitProducerIDRequest) { r.TransactionTimeoutMillis = 1 }))
	p = p.plus(1)
	s.sendAt(3, p.add(orders, 0))
	await(s, describeTransactions(p.id), func(r *kmsg.DescribeTransactionsResponse) bool {
		return r.TransactionStates[0].State == "CompleteAbort"
	})
	for v := range s.versions(kmsg.EndTxn) {
		s.send(p.end(true))
		s.send(p.end(false))
		s.sendAt(v, p.add(orders, 0))
		s.sendAt(8+v, p.produce(orders, 0, 0))
	}
	s.initialise(p)
	s.send(committedOnly(fetch(orders, 0, 0)))
}

// Writes that were not added to their transaction run alone. Kafka verifies those of several clients together, and
// then picks its error by the version of any of them.

func TestTransactionalProduce(t *testing.T) {
	s := beginAlone(t)
	for v := range s.versions(kmsg.Produce) {
		if v < firstProduceVersion {
			continue
		}
		orders, p := s.topic(fmt.Sprint("v", v), 2), s.transactor(v)
		write := func(req *kmsg.ProduceRequest) {
			t.Helper()
			s.send(req)
			s.hangUp() // see first-batch-is-not-overtaken
		}
		write(p.produce(orders, 1, 0)) // which it has not added
		s.sendAt(3, p.add(orders, 0))
		for _, pretender := range p.pretenders() {
			if pretender.producer >= 0 {
				write(pretender.produce(orders, 0, 0))
			}
		}
		write(edited(p.produce(orders, 0, 0), func(r *kmsg.ProduceRequest) { r.TransactionID = nil }))
		write(p.produce(orders, 2, 0))
		for _, sequence := range []int32{0, 0, 2, 1} {
			write(p.produce(orders, 0, sequence))
		}
		write(produce(orders, 0, records("outside").from(p.producer, p.epoch, 2)))
		write(p.plus(-1).produce(orders, 0, 0))
		s.send(describeProducers(orders, 0, 1))
		s.sendAt(map[bool]int16{false: 4, true: 5}[v >= 12], p.end(true))
		s.awaitMarkers(p)
		write(p.produce(orders, 0, 1)) // late, and known
		write(p.produce(orders, 0, 2))
		s.send(describeProducers(orders, 0, 1))
		s.send(committedOnly(fetch(orders, 0, 0, 1)))
	}
	s.differing("transactions-need-a-producer").send(transactor{s.transactor("nobody").id, -1, 0}.produce(s.topic("orders", 1), 0, 0))
}

func TestARetryFromTheTransactionBefore(t *testing.T) {
	s := begin(t)
	orders, p := s.topic("orders", 1), s.transactor("p")
	s.pinned[kmsg.AddPartitionsToTxn], s.pinned[kmsg.Produce], s.pinned[kmsg.EndTxn] = 3, 11, 4
	s.send(p.add(orders, 0))
	s.send(p.produce(orders, 0, 0))
	s.finish(p, true)
	s.send(p.add(orders, 0))
	s.send(p.produce(orders, 0, 0))
	s.differing("late-retries-leave-no-trace").send(p.produce(orders, 0, 1))
}

func TestReadCommitted(t *testing.T) {
	s := begin(t)
	orders, a, b := s.topic("orders", 1), s.transactor("a"), s.transactor("b")
	for _, commit := range []bool{false, true, false} {
		s.send(a.produce(orders, 0, 0))
		s.send(b.produce(orders, 0, 0))
		a, b = s.finish(a, commit), s.finish(b, !commit)
	}
	s.send(a.produce(orders, 0, 0))
	s.send(produce(orders, 0, records("plain").at(anHourAgo+100)))
	for range s.versions(kmsg.Fetch) {
		for offset := range int64(16) {
			s.send(committedOnly(fetch(orders, offset, 0)))
		}
		s.send(fetch(orders, 0, 0))
		s.differing("only-overlapping-aborts").send(edited(committedOnly(fetch(orders, 0, 0)), func(r *kmsg.FetchRequest) { r.MaxBytes = 1 }))
	}
	for range s.versions(kmsg.ListOffsets) {
		for _, timestamp := range []int64{-1, -2, anHourAgo, anHourAgo + 50} {
			for level := range int8(2) {
				s.send(edited(listOffsets(orders, timestamp, 0), func(r *kmsg.ListOffsetsRequest) { r.IsolationLevel = level }))
			}
		}
	}
	s.send(describeProducers(orders, 0))
	s.send(deleteRecords(orders, 13, 0)) // past the start of the open one
	s.send(committedOnly(fetch(orders, 13, 0)))
	s.send(describeProducers(orders, 0))
}

func TestTxnOffsetCommit(t *testing.T) {
	s := beginAlone(t)
	orders := s.topic("orders", 3)
	for v := range s.versions(kmsg.TxnOffsetCommit) {
		p, simple := s.transactor(v), member{group: s.name("simple", v), generation: -1}
		m := s.found(member{group: s.name("members", v), instance: new("static")})
		s.send(p.commit(simple, orders, 1, 0)) // which it has not added
		s.send(p.addOffsets(simple.group))
		for _, pretender := range p.pretenders()[1:] {
			s.send(pretender.commit(member{group: s.name("unused"), generation: -1}, orders, 1, 0))
		}
		s.send(p.commit(simple, s.missing(), 1, 0))
		s.send(p.commit(simple, orders, 1))
		s.send(p.commit(simple, orders, 5, 0, 3, -1, 0))
		s.send(edited(p.commit(simple, orders, 6, 1, 2), func(r *kmsg.TxnOffsetCommitRequest) {
			r.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4097))
		}))
		for i, sender := range append(impostors(m), member{group: m.group, generation: -1}, m) {
			s.send(p.addOffsets(sender.group))
			s.send(p.commit(sender, orders, int64(i), 0))
		}
		look := func() {
			t.Helper()
			s.send(offsets(simple.group, orders, 0, 1, 2))
			s.send(stable(offsets(simple.group, orders, 0, 1, 2)))
			s.send(stable(allOffsets(m.group)))
			s.send(describeGroups(simple.group))
		}
		look()
		s.finish(p, v%3 != 0)
		look()
	}
}

func TestStableOffsets(t *testing.T) {
	s := begin(t)
	orders, p, simple := s.topic("orders", 3), s.transactor("p"), member{group: s.name("group"), generation: -1}
	s.send(commit(simple, orders, 1, 0, 1))
	s.send(p.commit(simple, orders, 2, 1, 2))
	for range s.versions(kmsg.OffsetFetch) {
		s.send(stable(offsets(simple.group, orders, 0, 1, 2)))
		s.send(stable(allOffsets(simple.group)))
	}
	s.send(deleteOffsets(simple.group, orders, 2))
	s.send(commit(simple, orders, 3, 1))
	s.differing("overruled-offsets-are-stable").send(stable(offsets(simple.group, orders, 1)))
	p = s.finish(p, true)
	s.send(stable(offsets(simple.group, orders, 0, 1, 2)))

	s.send(p.commit(simple, orders, 4, 0))
	s.send(&kmsg.DeleteGroupsRequest{Groups: []string{simple.group}})
	s.finish(p, true)
	s.send(stable(allOffsets(simple.group)))
}

func TestWriteTxnMarkers(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 2)
	for v := range s.versions(kmsg.WriteTxnMarkers) {
		p := s.transactor(v)
		s.send(p.produce(orders, 0, 0))
		s.send(&kmsg.WriteTxnMarkersRequest{})
		s.send(p.marker(s.missing(), false, 0, 0))
		s.send(p.plus(-1).marker(orders, false, 0, 0))
		if v >= 2 {
			s.send(edited(p.marker(orders, false, 0, 0), func(r *kmsg.WriteTxnMarkersRequest) { r.Markers[0].TransactionVersion = 2 }))
		}
		s.send(describeProducers(orders, 0))
		for _, coordinatorEpoch := range []int32{5, 5, 4, 6} {
			s.send(p.marker(orders, false, coordinatorEpoch, 0, 1, 2))
			s.send(describeProducers(orders, 0, 1))
		}
		s.send(p.plus(1).marker(orders, true, 6, 0))
	}
	s.send(committedOnly(fetch(orders, 0, 0, 1)))
	p := s.transactor("hanging")
	s.send(p.marker(orders, false, 0, 0))
	s.send(p.marker(orders, false, -1, 0))
}

func TestListAndDescribeTransactions(t *testing.T) {
	s := begin(t)
	orders := s.topic("orders", 1)
	all := slices.Collect(s.inEachState(orders, "listed"))
	for range s.versions(kmsg.DescribeTransactions) {
		s.send(describeTransactions())
		s.send(describeTransactions(all[0].id, all[1].id, all[2].id, all[3].id, all[1].id, s.name("missing"), ""))
	}
	for range s.versions(kmsg.ListTransactions) {
		list := func(edit func(*kmsg.ListTransactionsRequest)) {
			t.Helper()
			s.listing().send(edited(kmsg.NewPtrListTransactionsRequest(), edit))
		}
		for _, states := range [][]string{nil, {"Ongoing", "Empty"}, {"ongoing"}, {"Dead", "PrepareEpochFence", "CompleteAbort", "Other", "Other"}} {
			list(func(r *kmsg.ListTransactionsRequest) { r.StateFilters = states })
		}
		list(func(r *kmsg.ListTransactionsRequest) {
			r.ProducerIDFilters = []int64{all[2].producer, all[0].producer, 1 << 40}
		})
		for _, age := range []int64{-5, 3_600_000, 1 << 50} {
			list(func(r *kmsg.ListTransactionsRequest) { r.DurationFilterMillis = age })
		}
		for _, pattern := range []string{"", "ongoing", ".*ongoing", ".*-(e|empty|aborted)", "("} {
			list(func(r *kmsg.ListTransactionsRequest) { r.TransactionalIDPattern = &pattern })
		}
	}
}

func TestACLsWithoutAnAuthorizer(t *testing.T) {
	s := begin(t)
	const kind, literal, read, allow = kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLOperationRead, kmsg.ACLPermissionTypeAllow
	for range s.versions(kmsg.DescribeACLs) {
		s.send(&kmsg.DescribeACLsRequest{ResourceType: kind, ResourcePatternType: literal, Operation: read, PermissionType: allow})
	}
	for range s.versions(kmsg.CreateACLs) {
		s.send(&kmsg.CreateACLsRequest{})
		s.send(&kmsg.CreateACLsRequest{Creations: slices.Repeat([]kmsg.CreateACLsRequestCreation{
			{ResourceType: kind, ResourceName: "t", ResourcePatternType: literal, Principal: "User:a", Host: "*", Operation: read, PermissionType: allow},
		}, 2)})
	}
	for range s.versions(kmsg.DeleteACLs) {
		s.send(&kmsg.DeleteACLsRequest{})
		s.send(&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{ResourceType: kind, ResourcePatternType: literal, Operation: read, PermissionType: allow}}})
	}
}
