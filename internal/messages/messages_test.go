package messages

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/metadata"
)

// populate gives each list two items, each string and byte field the text, and each partition the number 7.
func populate(v reflect.Value, name, text string) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		populate(v.Elem(), name, text)
	case reflect.String:
		v.SetString(text)
	case reflect.Int32:
		if strings.HasPrefix(name, "Partition") {
			v.SetInt(7)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			v.SetBytes([]byte("bytes of a secret"))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		populate(v.Index(0), name, text)
		populate(v.Index(1), name, text)
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.IsExported() && f.Name == "Value" {
				populate(field, f.Name, "a secret")
			} else if f.IsExported() {
				populate(field, f.Name, text)
			}
		}
	}
}

func everyRequest(text string) (all []kmsg.Request) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if req := key.Request(); req != nil {
			populate(reflect.ValueOf(req).Elem(), "", text)
			req.SetVersion(req.MaxVersion())
			all = append(all, req)
		}
	}
	return all
}

func TestEveryAPICanBeRefused(t *testing.T) {
	for _, req := range everyRequest("orders") {
		if codes := ErrorNames(Refusal(req, kerr.RequestTimedOut.Code)); !slices.Equal(codes, []string{"REQUEST_TIMED_OUT"}) {
			t.Errorf("the refusal of %s has the errors %v", kmsg.NameForKey(req.Key()), codes)
		}
	}
}

func TestRefusalNamesWhatWasAskedFor(t *testing.T) {
	for key, want := range map[kmsg.Key]string{
		kmsg.Produce:         `{Topic="orders" Partitions=[{Partition=7 ErrorCode=7 BaseOffset=-1}`,
		kmsg.OffsetFetch:     `{Group="orders" Topics=[{Topic="orders" Partitions=[{Partition=7 Offset=-1 ErrorCode=7}`,
		kmsg.FindCoordinator: `{Key="orders" NodeID=-1 ErrorCode=7}`,
		kmsg.DeleteGroups:    `{Group="orders" ErrorCode=7}`,
		kmsg.DeleteTopics:    `{Topic="orders" ErrorCode=7}`,
	} {
		req := key.Request()
		populate(reflect.ValueOf(req).Elem(), "", "orders")
		if got := Outline(Refusal(req, 7)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", key.Name(), got)
		}
	}
}

func TestOutlineIsShortAndKeepsSecrets(t *testing.T) {
	for _, req := range everyRequest(strings.Repeat("long ", 1000)) {
		if got := Outline(req); len(got) > 2*maxOutlineBytes {
			t.Errorf("%s takes %d bytes", kmsg.NameForKey(req.Key()), len(got))
		}
	}
	for _, req := range everyRequest("a") {
		if got := Outline(req); strings.Contains(got, "secret") {
			t.Errorf("%s shows %s", kmsg.NameForKey(req.Key()), got)
		}
	}
}

func TestTopicsAreFoundAtAnyDepth(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Metadata, kmsg.OffsetFetch, kmsg.DeleteTopics, kmsg.Heartbeat} {
		req := key.Request()
		populate(reflect.ValueOf(req).Elem(), "", "orders")
		if got := Topics(req, metadata.Empty()); slices.Contains(got, "orders") == (key == kmsg.Heartbeat) {
			t.Errorf("%s names %v", key.Name(), got)
		}
	}
}
