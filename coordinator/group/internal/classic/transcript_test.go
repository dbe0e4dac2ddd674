package classic

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

// TestTranscripts plays the files of testdata. A command's input holds one event a line:
//
//	join CLIENT [new] [instance=ID] [protocols=A,B] [topics=A,B] [type=T] [session=10s] [rebalance=30s] [v=9]
//	sync CLIENT [generation=N] [protocol=P] [CLIENT:ASSIGNMENT]...
//	heartbeat CLIENT | commit CLIENT [generation=N] | leave CLIENT...
//	stored [fail] | advance DURATION | restart [max=N] | expiry
//
// A client remembers the ids and the generation that it was last told; "new" makes it forget its member id.
// "group" starts afresh, and takes delay, max and pending. "given" is "when" without the output.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var s *script
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "group" {
				settings := args{}
				for _, arg := range d.CmdArgs {
					settings[arg.Key] = arg.Vals[0]
				}
				s = newScript(t, settings)
			}
			s.out.Reset()
			for line := range strings.Lines(d.Input) {
				s.play(strings.Fields(line))
			}
			if d.Cmd != "when" {
				s.out.Reset()
			}
			return s.out.String() + s.summary()
		})
	})
}

type args map[string]string

func (a args) text(name, otherwise string) string {
	if value, ok := a[name]; ok {
		return value
	}
	return otherwise
}

func (a args) has(name string) bool { return a.text(name, "-") != "-" }

func (a args) list(name, otherwise string) []string {
	return strings.FieldsFunc(a.text(name, otherwise), func(r rune) bool { return r == ',' })
}

func (a args) number(name string, otherwise int) int {
	return must(strconv.Atoi(a.text(name, strconv.Itoa(otherwise))))
}

func (a args) duration(name, otherwise string) time.Duration {
	return must(time.ParseDuration(a.text(name, otherwise)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type client struct {
	Identity
	generation int32
}

type script struct {
	*world
	clients map[string]*client
	senders map[Ticket]string
	out     strings.Builder
}

func newScript(t *testing.T, a args) *script {
	s := &script{clients: map[string]*client{}, senders: map[Ticket]string{}}
	s.world = newWorld(t, a.duration("delay", "0s"), a.number("max", 100), a.number("pending", 100))
	s.observe = s.report
	return s
}

func (s *script) say(format string, values ...any) {
	fmt.Fprintf(&s.out, "%s %s\n", s.now.Sub(time.UnixMilli(0)), fmt.Sprintf(format, values...))
}

func (s *script) client(name string) *client {
	if s.clients[name] == nil {
		s.clients[name] = &client{generation: -1}
	}
	return s.clients[name]
}

func (s *script) play(words []string) {
	a := args{}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		a[name] = value
	}
	switch words[0] {
	case "stored":
		s.settle(map[bool]error{true: kerr.CoordinatorNotAvailable}[a.has("fail")])
	case "advance":
		s.advance(must(time.ParseDuration(words[1])))
	case "restart":
		s.config.MaxMembers = a.number("max", s.config.MaxMembers)
		s.restart()
	case "expiry":
		e := s.group.Expiry()
		s.say("expiry: allowed=%t except=%v from-empty=%t", e.Allowed, slices.Sorted(maps.Keys(e.Subscribed)), !e.EmptySince.IsZero())
	case "leave":
		s.leave(words[1:])
	default:
		s.request(words[0], words[1], a)
	}
}

func (s *script) request(verb, name string, a args) {
	c := s.client(name)
	if a.has("instance") {
		c.InstanceID = new(a["instance"])
	}
	if a.has("new") {
		c.MemberID = ""
	}
	generation := int32(a.number("generation", int(c.generation)))
	s.senders[s.tickets+1] = name
	switch verb {
	case "join":
		s.join(joinRequest(name, c.Identity, a))
	case "sync":
		req := SyncRequest{Identity: c.Identity, Generation: generation, Assignments: map[string][]byte{}}
		if a.has("protocol") {
			req.Protocol = new(a["protocol"])
		}
		for word := range a {
			if to, assignment, ok := strings.Cut(word, ":"); ok {
				req.Assignments[s.client(to).MemberID] = []byte(assignment)
			}
		}
		s.sync(req)
	case "heartbeat":
		s.say("%s heartbeat: %s", name, code(s.group.Heartbeat(s.now, c.Identity, generation)))
		s.took(Effects{})
	case "commit":
		s.say("%s commit: %s", name, code(s.group.AllowCommit(s.now, c.Identity, generation)))
		s.took(Effects{})
	default:
		s.t.Fatalf("unknown event %q", verb)
	}
}

func joinRequest(name string, who Identity, a args) JoinRequest {
	version := a.number("v", 3)
	req := JoinRequest{
		Identity: who, ClientID: name, ProtocolType: a.text("type", "consumer"),
		SessionTimeout: a.duration("session", "10s"), RebalanceTimeout: a.duration("rebalance", "30s"),
		RequireMemberID: version >= 4, CanSkipAssignment: version >= 9,
	}
	topics := a.list("topics", "t")
	subscription := kbin.AppendArrayLen(kbin.AppendInt16(nil, 0), len(topics))
	for _, topic := range topics {
		subscription = kbin.AppendString(subscription, topic)
	}
	if a.has("garbled") {
		subscription = subscription[:len(subscription)-1]
	}
	for _, protocol := range a.list("protocols", "range") {
		req.Protocols = append(req.Protocols, Protocol{Name: protocol, Metadata: subscription})
	}
	return req
}

// leave takes "instance=ID" for an operator who knows no member id.
func (s *script) leave(names []string) {
	var departures []Departure
	for _, name := range names {
		who := s.client(name).Identity
		if instance, ok := strings.CutPrefix(name, "instance="); ok {
			who.InstanceID = &instance
		}
		departures = append(departures, Departure{Identity: who})
	}
	errs, effects := s.group.Leave(s.now, departures)
	for i, err := range errs {
		s.say("%s leave: %s", names[i], code(err))
	}
	s.took(effects)
}

func (s *script) report(effects Effects) {
	if cause := effects.Rebalance; cause != nil {
		s.say("%s", strings.TrimSpace("rebalance: "+cause.Reason+" "+cause.MemberID))
	}
	for _, reply := range effects.Joins {
		name, r := s.senders[reply.Ticket], reply.Result
		if r.Err == nil || errors.Is(r.Err, kerr.MemberIDRequired) {
			s.client(name).MemberID, s.client(name).generation = r.MemberID, r.Generation
		}
		if r.Err != nil {
			s.say("%s join: %s id=%s", name, code(r.Err), r.MemberID)
			continue
		}
		line := fmt.Sprintf("%s join: id=%s generation=%d protocol=%s leader=%s", name, r.MemberID, r.Generation, r.Protocol, r.LeaderID)
		for _, m := range r.Members {
			line += " +" + m.MemberID
		}
		s.say("%s%s", line, map[bool]string{true: " skip-assignment"}[r.SkipAssignment])
	}
	for _, reply := range effects.Syncs {
		s.say("%s sync: %s %q", s.senders[reply.Ticket], code(reply.Result.Err), reply.Result.Assignment)
	}
	if effects.Write != nil {
		line := fmt.Sprint("write generation=", effects.Write.Generation.Generation)
		for _, m := range effects.Write.Generation.Members {
			line += fmt.Sprintf(" %s:%s", m.MemberID, m.Assignment)
		}
		s.say("%s", line)
	}
}

func (s *script) summary() string {
	line := fmt.Sprintf("%s generation=%d", s.group.state, s.group.generation)
	for _, m := range s.group.Describe().Members {
		line += " " + m.MemberID
	}
	return line
}

func code(err error) string {
	if e, ok := errors.AsType[*kerr.Error](err); ok {
		return e.Message
	}
	return "ok"
}
