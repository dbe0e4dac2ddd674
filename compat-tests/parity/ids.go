//go:build compat

package parity

import (
	"encoding/binary"
	"reflect"
	"slices"
)

// idKind says which fields hold ids that each broker makes up for itself. A broker's id is not one.
func idKind(field string, value any) (kind string) {
	switch _, isText := value.(string); {
	case field == "LeaderID" && isText:
		return "MemberID"
	case field == "ProducerIDFilters":
		return "ProducerID"
	case slices.Contains([]string{"TopicID", "MemberID", "ProducerID", "SessionID", "ClusterID"}, field):
		return field
	}
	return ""
}

type id struct {
	kind  string
	value any
}

// none reports whether this is the protocol's way to give no id.
func (i id) none() bool {
	if producer, ok := i.value.(int64); ok {
		return producer < 0
	}
	return reflect.ValueOf(i.value).IsZero()
}

// twins pairs each of Kafka's ids with the one that Klamm gave in its place. Ids are not simply masked: from then on,
// each must appear exactly where its twin does.
type twins [2]map[id]id

func newTwins() twins { return twins{{}, {}} }

// match reports whether two ids are twins, and makes them so if both are new.
func (t twins) match(ofKafka, ofKlamm id) bool {
	if ofKafka.none() || ofKlamm.none() {
		return ofKafka == ofKlamm
	}
	twin, known := t[kafka][ofKafka]
	if _, taken := t[klamm][ofKlamm]; known || taken {
		return twin == ofKlamm
	}
	t[kafka][ofKafka], t[klamm][ofKlamm] = ofKlamm, ofKafka
	return true
}

// other returns the twin of a side's id. One that a scenario made up is its own.
func (t twins) other(side int, i id) id {
	if twin, ok := t[side][i]; ok {
		return twin
	}
	return i
}

// forKlamm copies a part of a request, with Klamm's ids in place of Kafka's.
func (t twins) forKlamm(field string, v reflect.Value) reflect.Value {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	switch data, isBytes := v.Interface().([]byte); {
	case isBytes && field == "Records":
		clone.SetBytes(t.batchForKlamm(data))
	case isBytes || v.IsZero() && v.Kind() != reflect.Int64:
	case v.Kind() == reflect.Pointer:
		clone.Set(t.forKlamm(field, v.Elem()).Addr())
	case v.Kind() == reflect.Slice:
		clone.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			clone.Index(i).Set(t.forKlamm(field, v.Index(i)))
		}
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() {
				clone.FieldByIndex(f.Index).Set(t.forKlamm(f.Name, value))
			}
		}
	default:
		clone.Set(reflect.ValueOf(t.other(kafka, id{idKind(field, v.Interface()), v.Interface()}).value))
	}
	return clone
}

// batchForKlamm exchanges the producer id of an intact batch.
func (t twins) batchForKlamm(data []byte) []byte {
	if len(data) < atRecords || !intact(data) {
		return data
	}
	producer := t.other(kafka, id{"ProducerID", int64(binary.BigEndian.Uint64(data[atProducerID:]))})
	data = slices.Clone(data)
	binary.BigEndian.PutUint64(data[atProducerID:], uint64(producer.value.(int64)))
	return sealed(data)
}
