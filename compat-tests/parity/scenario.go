//go:build compat

package parity

import (
	"fmt"
	"iter"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// scenario is one test's conversation with both brokers. It belongs to one goroutine.
type scenario struct {
	t        *testing.T
	pair     *pair
	ledger   *ledger
	prefix   string
	twins    twins
	pinned   map[kmsg.Key]int16
	conns    map[string][2]*conn
	barrier  *barrier
	reported map[string]bool

	// These are set in copies, by as, differing and listing.
	client   string
	expected []string
	ownOnly  bool
}

var scenarios atomic.Int32

func newScenario(t *testing.T, p *pair, l *ledger) *scenario {
	// The time keeps runs apart on a Kafka that outlives them.
	unique := fmt.Sprintf("%s-%d-", strconv.FormatInt(runStart.UnixMilli(), 36), scenarios.Add(1))
	s := &scenario{
		t: t, pair: p, ledger: l, prefix: "parity-" + unique, twins: newTwins(), client: "main",
		pinned: map[kmsg.Key]int16{}, conns: map[string][2]*conn{}, reported: map[string]bool{},
		barrier: &barrier{conn: &conn{addr: p.addrs[kafka], clientID: "barrier"}, topic: "barrier-" + unique},
	}
	t.Cleanup(s.close)
	return s
}

// name makes a topic's or group's name that no other scenario uses.
func (s *scenario) name(parts ...any) string { return s.prefix + fmt.Sprint(parts...) }

// as speaks through the connections of another client id. On brokers with an authorizer, that of the user logs in.
func (s scenario) as(client string) *scenario {
	s.client = client
	return &s
}

// differing expects each exchange to show these listed differences.
func (s scenario) differing(names ...string) *scenario {
	s.expected = names
	return &s
}

// listing is for requests about all topics or groups: it compares only the scenario's own.
func (s scenario) listing() *scenario {
	s.ownOnly = true
	return &s
}

// versions yields each version of an API that both brokers serve. Meanwhile its requests are sent at that version,
// and otherwise at the newest.
func (s *scenario) versions(key kmsg.Key) iter.Seq[int16] {
	return func(yield func(int16) bool) {
		defer delete(s.pinned, key)
		shared := s.pair.shared(key)
		if len(shared) == 0 {
			s.t.Fatalf("the brokers share no version of %s", key.Name())
		}
		for _, version := range shared {
			if s.pinned[key] = version; !yield(version) {
				return
			}
		}
	}
}

// version is the one at which an API's requests are sent now.
func (s *scenario) version(key kmsg.Key) int16 {
	if version, ok := s.pinned[key]; ok {
		return version
	}
	if shared := s.pair.shared(key); len(shared) > 0 {
		return shared[len(shared)-1]
	}
	return 0
}

// send compares the answers to a request, and returns Kafka's: nil if it hung up.
func (s *scenario) send(req kmsg.Request) kmsg.Response {
	s.t.Helper()
	return s.start(req)()
}

// sendAt is send at a given version.
func (s *scenario) sendAt(version int16, req kmsg.Request) kmsg.Response {
	s.t.Helper()
	return s.startAt(version, req)()
}

// start sends a request whose answer has to wait. The function that it returns does the rest of send.
func (s *scenario) start(req kmsg.Request) (finish func() kmsg.Response) {
	s.t.Helper()
	return s.startAt(s.version(kmsg.Key(req.Key())), req)
}

func (s *scenario) startAt(version int16, req kmsg.Request) (finish func() kmsg.Response) {
	s.t.Helper()
	req.SetVersion(version)
	conns, sent := s.connections(), s.forBoth(req)
	for side, c := range conns {
		s.must(side, req, c.write(sent[side]))
		if p, ok := req.(*kmsg.ProduceRequest); ok && p.Acks == 0 {
			// It has no answer, so the next request shows whether the connection is still open.
			sent[side] = &kmsg.HeartbeatRequest{}
			s.must(side, req, c.write(sent[side]))
		}
	}
	return func() kmsg.Response {
		s.t.Helper()
		var responses [2]kmsg.Response
		for side, c := range conns {
			var err error
			responses[side], err = c.read(sent[side])
			s.must(side, req, err)
		}
		s.judge(req, responses)
		if mayHaveChangedMetadata(req, responses[kafka]) {
			s.settle()
		}
		return responses[kafka]
	}
}

// await repeats a request that changes nothing until each broker's answer is as wanted, and then compares.
func await[R kmsg.Response](s *scenario, req kmsg.Request, wanted func(R) bool) R {
	s.t.Helper()
	req.SetVersion(s.version(kmsg.Key(req.Key())))
	for side, sent := range s.forBoth(req) {
		s.must(side, req, s.connections()[side].poll(sent, func(resp kmsg.Response) bool { return wanted(resp.(R)) }))
	}
	return s.send(req).(R)
}

// settle waits until Kafka has applied all changes to its metadata.
func (s *scenario) settle() {
	s.t.Helper()
	if err := s.barrier.pass(); err != nil {
		s.t.Fatalf("waiting for Kafka to settle: %v", err)
	}
}

func (s *scenario) forBoth(req kmsg.Request) [2]kmsg.Request {
	return [2]kmsg.Request{kafka: req, klamm: s.twins.forKlamm("", reflect.ValueOf(req)).Interface().(kmsg.Request)}
}

func (s *scenario) connections() [2]*conn {
	if _, ok := s.conns[s.client]; !ok {
		addrs, logsIn := s.pair.addrs, s.client == user && s.pair.logins[kafka] != ""
		if logsIn {
			addrs = s.pair.logins
		}
		s.conns[s.client] = [2]*conn{{addr: addrs[kafka], clientID: s.client, logsIn: logsIn}, {addr: addrs[klamm], clientID: s.client, logsIn: logsIn}}
	}
	return s.conns[s.client]
}

// hangUp closes the client's connections. Its next request opens new ones.
func (s *scenario) hangUp() {
	for _, c := range s.connections() {
		c.close()
	}
}

func (s *scenario) must(side int, req kmsg.Request, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%s, %s %s: %v", sideNames[side], kmsg.NameForKey(req.Key()), brief(req), err)
	}
}

func (s *scenario) judge(req kmsg.Request, responses [2]kmsg.Response) {
	s.t.Helper()
	var views [2]view
	for side := range views {
		views[side] = view{side: side, addr: s.connections()[side].addr, twins: s.twins, prefix: s.prefix, ownOnly: s.ownOnly}
	}
	key := kmsg.Key(req.Key())
	problems := s.ledger.record(apiVersion{key, req.GetVersion()}, compare(key, views, responses), s.expected)
	// Once is enough for what every version shows.
	if report := strings.Join(problems, "\n"); report != "" && !s.reported[report] {
		s.reported[report] = true
		s.t.Errorf("Kafka -> Klamm at v%d:\n%s\nrequest: %s", req.GetVersion(), report, strings.ReplaceAll(brief(req), s.prefix, ""))
	}
}

// close deletes the scenario's topics from a Kafka that outlives the run.
func (s *scenario) close() {
	defer s.barrier.conn.close()
	for _, conns := range s.conns {
		conns[kafka].close()
		conns[klamm].close()
	}
	if s.pair.started[kafka] != nil {
		return
	}
	doomed := &kmsg.DeleteTopicsRequest{Version: 1, TopicNames: []string{s.barrier.topic}, TimeoutMillis: timeoutMillis}
	all, err := s.barrier.conn.call(&kmsg.MetadataRequest{Version: 1})
	s.must(kafka, doomed, err)
	for _, t := range all.(*kmsg.MetadataResponse).Topics {
		if strings.HasPrefix(*t.Topic, s.prefix) {
			doomed.TopicNames = append(doomed.TopicNames, *t.Topic)
		}
	}
	_, err = s.barrier.conn.call(doomed)
	s.must(kafka, doomed, err)
}
