package compat_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm/klamm/compat-tests/clients/franz-go/franz"
	"github.com/klamm/klamm/internal/compat/protocol"
)

type (
	request = protocol.Request
	reply   = protocol.Reply
	do      = func(request) (reply, error)
)

// The test binary is also the drivers: "driver FAULT [ARG]" is franz-go with that fault.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "driver" {
		os.Exit(m.Run())
	}
	name, client := os.Args[2], new(franz.Client)
	if option, ok := faultyOptions[name]; ok {
		name, client.Overrides = "sound", []kgo.Opt{option}
	}
	if err := franz.Serve(os.Stdin, os.Stdout, func(r request) (reply, error) { return faults[name](r, client.Do) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func driver(args ...string) string { return `"` + os.Args[0] + `" driver ` + strings.Join(args, " ") }

// faultyOptions are the faults that lie in how the library is set up.
var faultyOptions = map[string]kgo.Opt{
	"trusts-any-broker": kgo.DialTLSConfig(&tls.Config{InsecureSkipVerify: true}),
	"never-renews":      kgo.MaxVersions(withoutLoginLifetimes()),
}

func withoutLoginLifetimes() *kversion.Versions {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.SASLAuthenticate.Int16(), 0)
	return versions
}

type fault = func(r request, sound do) (reply, error)

var faults = map[string]fault{
	"sound":      func(r request, sound do) (reply, error) { return sound(r) },
	"drops":      onRecords(func(r []protocol.Record) []protocol.Record { return slices.Delete(r, 1, 2) }),
	"duplicates": onRecords(func(r []protocol.Record) []protocol.Record { return slices.Insert(r, 1, r[1]) }),
	"reorders": onRecords(func(r []protocol.Record) []protocol.Record {
		r[0], r[1] = r[1], r[0]
		return r
	}),
	"confuses-null": onRecords(func(r []protocol.Record) []protocol.Record {
		r[1].Value = append([]byte{}, r[1].Value...)
		return r
	}),
	"ignores-settings": func(r request, sound do) (reply, error) {
		if s := r.Settings; s != nil {
			s.Compression, s.Assignor, s.Isolation, s.InstanceID, s.Acks = "", "roundrobin", "", "", "1"
		}
		return sound(r)
	},
	"commits-early": func(r request, sound do) (reply, error) {
		answer, err := sound(r)
		if n := len(answer.Records); n > 0 {
			last := answer.Records[n-1]
			_, err = sound(request{Op: protocol.Commit, Positions: []protocol.Position{{Topic: last.Topic, Partition: last.Partition, Offset: last.Offset + 1}}})
		}
		return answer, err
	},
	"never-aborts": func(r request, sound do) (reply, error) {
		if r.Op == protocol.AbortTransaction {
			r.Op = protocol.CommitTransaction
		}
		return sound(r)
	},
	"ignores-tls":         ignoring(func(s *protocol.Settings) { s.CAFile = "" }),
	"ignores-certificate": ignoring(func(s *protocol.Settings) { s.CertificateFile = "" }),
	"ignores-sasl":        ignoring(func(s *protocol.Settings) { s.SASLMechanism = "" }),
	"knows-one-mechanism": ignoring(func(s *protocol.Settings) { s.SASLMechanism = protocol.ScramSHA256 }),
	"has-one-client-id":   ignoring(func(s *protocol.Settings) { s.ClientID = "consumer-1" }),
	"hides-errors": func(r request, sound do) (reply, error) {
		answer, _ := sound(r)
		return answer, nil
	},
	"fakes-refusal": func(r request, sound do) (reply, error) {
		// It gets in with the right password, and says that it did not.
		if s := r.Settings; s != nil {
			s.Password = strings.TrimSuffix(s.Password, "x")
		}
		answer, err := sound(r)
		if len(r.Records) > 0 && strings.HasPrefix(string(r.Records[0].Value), "unwelcome") {
			answer.Error = "refused"
		}
		return answer, err
	},
	"pretends": func(request, do) (reply, error) { return reply{}, nil },
	"declines": onProduce(func() reply { return reply{Unsupported: "not today"} }),
	"dies": onProduce(func() reply {
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 100_000), "last words")
		os.Exit(3)
		return reply{}
	}),
	"babbles": onProduce(func() reply {
		fmt.Println("<b>garbage</b>")
		return reply{}
	}),
	"hangs": onProduce(hangWithChild),
}

// ignoring also gives up early, since franz-go would knock at a closed door for ever.
func ignoring(forget func(*protocol.Settings)) fault {
	return func(r request, sound do) (reply, error) {
		if s := r.Settings; s != nil {
			forget(s)
			s.GiveUpMs = 1000
		}
		return sound(r)
	}
}

func onRecords(change func([]protocol.Record) []protocol.Record) fault {
	return func(r request, sound do) (reply, error) {
		if len(r.Records) > 2 {
			r.Records = change(r.Records)
		}
		answer, err := sound(r)
		if len(answer.Records) > 2 {
			answer.Records = change(answer.Records)
		}
		return answer, err
	}
}

func onProduce(instead func() reply) fault {
	return func(r request, sound do) (reply, error) {
		if r.Op == protocol.Produce {
			return instead(), nil
		}
		return sound(r)
	}
}

// hangWithChild waits for a child, which holds a connection to the test for as long as it lives.
func hangWithChild() reply {
	conn, err := net.Dial("tcp", os.Args[3])
	if err != nil {
		panic(err)
	}
	// The child is a driver whose input never ends.
	child := exec.Command(os.Args[0], "driver", "sound")
	if child.Stdin, err = conn.(*net.TCPConn).File(); err != nil {
		panic(err)
	}
	panic(child.Run())
}
