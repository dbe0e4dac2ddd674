package messages

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// identities are the fields by which a client matches a part of the response to a part of its request.
var identities = []string{
	"Topic", "TopicID", "Partition", "Group", "Key", "TransactionalID", "ProducerID", "ResourceType", "ResourceName", "MemberID", "InstanceID",
}

// unknowns are the fields that hold -1 beside an error.
var unknowns = []string{"BaseOffset", "HighWatermark", "Offset", "EndOffset", "NodeID"}

// Refusal returns a response that gives the error for the request, and for each topic, partition or group in it.
func Refusal(req kmsg.Request, code int16) kmsg.Response {
	resp := req.ResponseKind()
	mirror(reflect.ValueOf(resp).Elem(), reflect.ValueOf(req).Elem(), code)
	return resp
}

// mirror fills a part of a response from a part of a request, which may be a bare name or number.
func mirror(answer, asked reflect.Value, code int16) {
	named := asked.Kind() == reflect.Struct
	for f, field := range answer.Fields() {
		switch {
		case f.Name == "ErrorCode":
			field.SetInt(int64(code))
		case slices.Contains(unknowns, f.Name):
			field.SetInt(-1)
		case f.Name == "RecordBatches":
			field.SetBytes([]byte{}) // clients cannot read null here
		case slices.Contains(identities, f.Name) && asked.Kind() == reflect.Struct:
			copyValue(field, asked.FieldByName(f.Name))
		case slices.Contains(identities, f.Name) && !named:
			named = copyValue(field, asked)
		case f.Type.Kind() == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct && codePathsOf(f.Type.Elem()).any():
			for _, item := range listIn(asked, f.Name).Seq2() {
				part := reflect.New(f.Type.Elem())
				part.Interface().(interface{ Default() }).Default()
				mirror(part.Elem(), item, code)
				field.Set(reflect.Append(field, part.Elem()))
			}
		}
	}
}

// copyValue allows for a string that may be null on one side.
func copyValue(to, from reflect.Value) bool {
	switch {
	case !from.IsValid():
		return false
	case from.Type() == to.Type():
		to.Set(from)
	case from.Addr().Type() == to.Type():
		to.Set(from.Addr())
	default:
		return from.Kind() == reflect.Pointer && copyValue(to, from.Elem())
	}
	return true
}

// listIn returns the list that has that name, or else the first that is not empty.
func listIn(asked reflect.Value, name string) reflect.Value {
	list := reflect.ValueOf([]int32{})
	if asked.Kind() != reflect.Struct {
		return list
	}
	for f, field := range asked.Fields() {
		if f.Type.Kind() == reflect.Slice && field.Len() > 0 && (f.Name == name || list.Len() == 0) {
			list = field
		}
	}
	return list
}
