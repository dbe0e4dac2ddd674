package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A frame below weighFromBytes is not worth weighing.
	weighFromBytes = 512
	// Roughly what a map of unknown tags takes, and each entry in it.
	mapBytes, mapEntryBytes = 320, 64
)

// weigh returns the memory that a decoded request takes, apart from its byte fields, which point into its frame.
func weigh(req kmsg.Request) int { return pointedTo(reflect.ValueOf(req)) }

func pointedTo(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Map:
		if v.Len() > 0 {
			return mapBytes + v.Len()*mapEntryBytes
		}
	case reflect.Pointer:
		if !v.IsNil() {
			return int(v.Type().Elem().Size()) + pointedTo(v.Elem())
		}
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += pointedTo(v.Field(i))
		}
	case reflect.Slice:
		element := v.Type().Elem()
		if element.Kind() == reflect.Uint8 {
			return 0
		}
		bytes = v.Cap() * int(element.Size())
		for i := range v.Len() {
			bytes += pointedTo(v.Index(i))
		}
	}
	return bytes
}
