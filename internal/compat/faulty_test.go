package compat_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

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
	sound := new(franz.Client).Do
	if err := franz.Serve(os.Stdin, os.Stdout, func(r request) (reply, error) { return faults[os.Args[2]](r, sound) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func driver(args ...string) string { return `"` + os.Args[0] + `" driver ` + strings.Join(args, " ") }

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
