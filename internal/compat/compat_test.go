package compat_test

import (
	"context"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm"
	"github.com/klamm/klamm/internal/brokertest"
	"github.com/klamm/klamm/internal/compat"
	"github.com/klamm/klamm/internal/compat/report"
)

const patience = 2 * time.Minute

func options(scenarios string, drivers ...string) compat.Options {
	pattern := regexp.MustCompile("^(" + strings.Join(strings.Fields(scenarios), "|") + ")$")
	return compat.Options{Drivers: drivers, Brokers: 1, Select: pattern, Parallel: 4, Timeout: patience, Progress: io.Discard}
}

func run(t *testing.T, o compat.Options) *report.Report {
	t.Helper()
	results, err := compat.Run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func expect(t *testing.T, c report.Client, status report.Status, scenarios string) {
	t.Helper()
	for name := range strings.FieldsSeq(scenarios) {
		if result := c.Result(name); result == nil || result.Status != status {
			t.Errorf("%s with %s: want %s, got %+v", name, c.Name, status, result)
		}
	}
}

func TestASoundDriverPassesOnThreeBrokers(t *testing.T) {
	const scenarios = `produce/order produce/zstd produce/acks-0 produce/lost-answer partition/keyed consume/compacted
		position/seek commit/explicit group/cooperative transaction/offsets admin/create-topic fault/produce-leader-crashes
		fault/transaction-coordinator-crashes login/client-certificate login/scram-sha-512 login/oauthbearer
		login/reauthentication login/untrusted-broker`
	o := options(scenarios, driver("sound"))
	o.Brokers = 3
	client := run(t, o).Clients[0]
	expect(t, client, report.Passed, scenarios)
	if hash := client.Result("partition/keyed").Note; !strings.HasPrefix(hash, "murmur2") {
		t.Errorf("the hash is %q, want murmur2", hash)
	}
	// These go only to addresses that the client has learnt from an answer.
	for _, name := range []string{"Produce", "Fetch", "JoinGroup", "EndTxn"} {
		if !slices.ContainsFunc(client.APIs, func(a report.API) bool { return a.Name == name && a.Kafka4 }) {
			t.Errorf("%s is not among %v", name, client.APIs)
		}
	}
}

func TestEachFaultIsCaughtByItsScenarios(t *testing.T) {
	for fault, scenarios := range map[string]string{
		"drops":             "produce/order consume/order",
		"duplicates":        "produce/order consume/order",
		"reorders":          "produce/order consume/order",
		"confuses-null":     "produce/nulls consume/nulls",
		"commits-early":     "commit/only-when-told",
		"never-aborts":      "transaction/abort",
		"ignores-settings":  "produce/gzip produce/acks-all produce/idempotent produce/lost-answer group/range group/static transaction/read-committed",
		"trusts-any-broker": "login/untrusted-broker",
		"never-renews":      "login/reauthentication",
		"hides-errors":      "login/wrong-password login/wrong-scram-password login/expired-token",
		"fakes-refusal":     "login/wrong-password",
		"pretends":          "admin/metadata admin/list-offsets admin/delete-group",
	} {
		t.Run(fault, func(t *testing.T) {
			client := run(t, options(scenarios, driver(fault))).Clients[0]
			expect(t, client, report.Failed, scenarios)
			for _, r := range client.Results {
				t.Logf("%s: expected %s; actual %s", r.Scenario, r.Expected, r.Actual)
				if regexp.MustCompile("^a (reply|hello)|^the runner|to succeed|within the scenario").MatchString(r.Expected) {
					t.Errorf("%s did not fail by a comparison", r.Scenario)
				}
			}
		})
	}
}

// A scenario that expects a refusal must fail too: such a driver is refused whatever it is given.
func TestADriverThatIgnoresLoginSettingsIsCaught(t *testing.T) {
	for fault, c := range map[string]struct{ passed, failed string }{
		"ignores-tls":         {"login/plain", "login/tls login/plain-over-tls login/untrusted-broker"},
		"ignores-certificate": {"login/tls", "login/client-certificate login/untrusted-client"},
		"ignores-sasl":        {"login/tls", "login/plain login/oauthbearer login/wrong-password"},
		"knows-one-mechanism": {"login/scram-sha-256", "login/plain login/scram-sha-512"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			client := run(t, options(c.passed+" "+c.failed, driver(fault))).Clients[0]
			expect(t, client, report.Passed, c.passed)
			expect(t, client, report.Failed, c.failed)
		})
	}
}

func TestABrokenDriverFailsThatScenarioAlone(t *testing.T) {
	results := run(t, options("produce/nulls consume/nulls", driver("dies"), driver("babbles"), driver("declines"), "echo hello"))
	for i, want := range []string{"exit status 3", "<b>garbage</b>"} {
		client := results.Clients[i]
		expect(t, client, report.Failed, "produce/nulls")
		expect(t, client, report.Passed, "consume/nulls")
		if actual := client.Result("produce/nulls").Actual; !strings.Contains(actual, want) {
			t.Errorf("the failure is %q, want %q in it", actual, want)
		}
	}
	if stderr := results.Clients[0].Result("produce/nulls").Stderr; !strings.HasSuffix(stderr, "last words") || len(stderr) > 10_000 {
		t.Errorf("want only the end of the error output, got %d bytes: %.100q", len(stderr), stderr)
	}
	expect(t, results.Clients[2], report.Unsupported, "produce/nulls")
	expect(t, results.Clients[3], report.Failed, "driver/hello")
}

// hanging returns a driver that hangs, and its child's connection once it does.
func hanging(t *testing.T) (string, <-chan net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	conns := make(chan net.Conn, 1)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			conns <- conn
		}
	}()
	return driver("hangs", listener.Addr().String()), conns
}

func expectGone(t *testing.T, child net.Conn) {
	t.Helper()
	defer child.Close()
	if err := child.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := child.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the driver's child lives on: %v", err)
	}
}

func TestAHangingDriverFailsAtTheDeadlineAndLeavesNoChild(t *testing.T) {
	t.Parallel()
	command, child := hanging(t)
	o := options("produce/nulls consume/nulls", command)
	o.Timeout = 10 * time.Second
	client := run(t, o).Clients[0]
	expect(t, client, report.Passed, "consume/nulls")
	if r := client.Result("produce/nulls"); r == nil || !strings.HasPrefix(r.Expected, "a reply to produce") || !strings.Contains(r.Actual, "10s") {
		t.Fatalf("want no reply within 10s, got %+v", r)
	}
	expectGone(t, <-child)
}

// The runner names its first consumer as old Java clients name theirs, so such a driver gets as far as a second.
func TestMembersThatShareAClientIDFailAtTheDeadline(t *testing.T) {
	t.Parallel()
	o := options("group/range", driver("has-one-client-id"))
	o.Timeout = 10 * time.Second
	r := run(t, o).Clients[0].Result("group/range")
	if r == nil || r.Status != report.Failed || !strings.HasPrefix(r.Expected, "a stable group of") {
		t.Errorf("want a wait for the members by name, got %+v", r)
	}
}

func TestEveryDriverReadsWhatEachWrote(t *testing.T) {
	results := run(t, options("cross/.*", driver("sound"), driver("drops")))
	sound, faulty := results.Scenarios[0].Name, results.Scenarios[1].Name
	for i, want := range [][]report.Status{{report.Passed, report.Failed}, {report.Failed, report.Failed}} {
		c := results.Clients[i]
		if got := []report.Status{c.Result(sound).Status, c.Result(faulty).Status}; !slices.Equal(got, want) {
			t.Errorf("%s reads with %v, want %v", c.Name, got, want)
		}
	}
	if codecs := results.Clients[0].Result(sound).Note; codecs != "gzip, snappy, lz4, zstd" {
		t.Errorf("the codecs are %q", codecs)
	}
}

// external starts a cluster with a topic and a group, and checks in the end that it has those and no others.
func external(t *testing.T) []string {
	addrs := []string{brokertest.StartCluster(t, klamm.Config{Brokers: 1, Topics: []klamm.Topic{{Name: "klamm-compat-theirs"}}}).Addr(1)}
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(addrs...))
	if err != nil {
		t.Fatal(err)
	}
	var offsets kadm.Offsets
	offsets.AddOffset("klamm-compat-theirs", 0, 0, -1)
	if err := admin.CommitAllOffsets(t.Context(), "theirs", offsets); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer admin.Close()
		topics, topicsErr := admin.ListTopics(context.Background())
		groups, groupsErr := admin.ListGroups(context.Background())
		left := append(topics.Names(), groups.Groups()...)
		if err := errors.Join(topicsErr, groupsErr); err != nil || !slices.Equal(left, []string{"klamm-compat-theirs", "theirs"}) {
			t.Errorf("left on the cluster: %v, %v", left, err)
		}
	})
	return addrs
}

func TestAnotherClusterIsLeftAsItWas(t *testing.T) {
	o := options("commit/explicit admin/delete-topic login/tls fault/produce-leader-crashes", driver("sound"))
	o.External = external(t)
	client := run(t, o).Clients[0]
	expect(t, client, report.Passed, "commit/explicit admin/delete-topic")
	expect(t, client, report.LeftOut, "login/tls fault/produce-leader-crashes")
}

func TestAnInterruptLeavesNothingBehind(t *testing.T) {
	command, conns := hanging(t)
	o := options("produce/nulls", command)
	o.External = external(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	child := make(chan net.Conn, 1)
	go func() {
		child <- <-conns
		interrupt()
	}()
	if _, err := compat.Run(ctx, o); !errors.Is(err, context.Canceled) {
		t.Fatalf("want an interrupted run, got %v", err)
	}
	expectGone(t, <-child)
}
