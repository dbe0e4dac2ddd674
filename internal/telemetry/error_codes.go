package telemetry

import (
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// countErrors counts every error code in a response, at any depth. The two hot APIs are spelled out. The others go
// by reflection, so that a new API needs nothing here.
func (a *apiCounters) countErrors(response kmsg.Response) {
	switch r := response.(type) {
	case nil:
	case *kmsg.ProduceResponse:
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				a.countError(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	case *kmsg.FetchResponse:
		a.countError(r.ErrorCode)
		for i := range r.Topics {
			for j := range r.Topics[i].Partitions {
				a.countError(r.Topics[i].Partitions[j].ErrorCode)
			}
		}
	default:
		failed := false
		a.codes.visit(reflect.ValueOf(r).Elem(), func(code int16) { failed = failed || code != 0 })
		if failed {
			a.codes.visit(reflect.ValueOf(asReceived(r)).Elem(), a.countError)
		}
	}
}

func (a *apiCounters) countError(code int16) {
	if code != 0 {
		a.errors[uint8(code)].Add(1)
	}
}

// eachError yields the errors that have happened, by Kafka's names for them.
func (a *apiCounters) eachError(yield func(name string, count int64) bool) {
	for code := range a.errors {
		// kerr gives UNKNOWN_SERVER_ERROR for a code that it lacks, and so for -1, which is 255 here.
		if count := a.errors[code].Load(); count > 0 && !yield(kerr.TypedErrorForCode(int16(code)).Message, count) {
			return
		}
	}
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

func codePathsOf(response kmsg.Response) *codePaths {
	return findCodePaths(reflect.TypeOf(response).Elem())
}

func findCodePaths(t reflect.Type) *codePaths {
	p := &codePaths{}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Type.Kind() == reflect.Int16 && strings.HasSuffix(f.Name, "ErrorCode"):
			p.codes = append(p.codes, i)
		case f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct:
			if elements := findCodePaths(f.Type.Elem()); len(elements.codes)+len(elements.lists) > 0 {
				p.lists = append(p.lists, listPaths{i, elements})
			}
		}
	}
	return p
}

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
