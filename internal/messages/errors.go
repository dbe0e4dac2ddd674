// Package messages reads and shapes Kafka's requests and responses of any API, for what stands around the handlers:
// metrics, traces, the timeline and faults. It goes by reflection, so that a new API needs nothing here.
package messages

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// EachError finds every error code in a response, at any depth. The two hot APIs are spelled out.
func EachError(response kmsg.Response, found func(code int16)) {
	add := func(code int16) {
		if code != 0 {
			found(code)
		}
	}
	switch r := response.(type) {
	case nil:
	case *kmsg.ProduceResponse:
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.FetchResponse:
		add(r.ErrorCode)
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				add(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	default:
		paths, failed := codePathsOf(reflect.TypeOf(r).Elem()), false
		paths.visit(reflect.ValueOf(r).Elem(), func(code int16) { failed = failed || code != 0 })
		if failed {
			paths.visit(reflect.ValueOf(asReceived(r)).Elem(), add)
		}
	}
}

// ErrorNames returns Kafka's names for those errors, each once.
func ErrorNames(response kmsg.Response) (names []string) {
	EachError(response, func(code int16) {
		if name := kerr.TypedErrorForCode(code).Message; !slices.Contains(names, name) {
			names = append(names, name)
		}
	})
	return names
}

// asReceived drops the fields that the response's version lacks. A handler may fill in the same error for old and
// new versions, and the client sees it once.
func asReceived(sent kmsg.Response) kmsg.Response {
	received := kmsg.ResponseForKey(sent.Key())
	received.SetVersion(sent.GetVersion())
	_ = received.ReadFrom(sent.AppendTo(nil)) // kmsg reads what it wrote
	return received
}

// codePaths are the fields of a struct that lead to error codes.
type codePaths struct {
	codes []int
	lists []listPaths
}

type listPaths struct {
	field    int
	elements *codePaths
}

var knownPaths sync.Map // by type

func codePathsOf(t reflect.Type) *codePaths {
	if known, ok := knownPaths.Load(t); ok {
		return known.(*codePaths)
	}
	p := &codePaths{}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Type.Kind() == reflect.Int16 && strings.HasSuffix(f.Name, "ErrorCode"):
			p.codes = append(p.codes, i)
		case f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct:
			if elements := codePathsOf(f.Type.Elem()); elements.any() {
				p.lists = append(p.lists, listPaths{i, elements})
			}
		}
	}
	knownPaths.Store(t, p)
	return p
}

func (p *codePaths) any() bool { return len(p.codes)+len(p.lists) > 0 }

func (p *codePaths) visit(v reflect.Value, found func(code int16)) {
	for _, field := range p.codes {
		found(int16(v.Field(field).Int()))
	}
	for _, l := range p.lists {
		list := v.Field(l.field)
		for i := range list.Len() {
			l.elements.visit(list.Index(i), found)
		}
	}
}
