package handlers_test

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/batch/batchtest"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/internal/metadata"
)

// mutator changes the fields of requests. Random values would hardly get past the first check, so it takes those at
// the edges, the names in an estate, and what earlier responses said.
type mutator struct {
	*fuzztest.Tape
	heard map[string]reflect.Value // the last value of each field's name
}

var (
	edgeNumbers = []int64{
		0, 1, 2, 3, 4, 5, 8, 100, 4096, 60_000, -1, -2, -3, -4, -5, -6,
		math.MaxInt8, math.MaxInt16 - 1, math.MaxInt16, math.MinInt16, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64,
	}
	names    = []string{"t", "new", "idle", "busy", "txn", "m", "1", "", metadata.OffsetsTopic, metadata.TransactionsTopic}
	oddTexts = []string{
		".", "..", "../t", "t-0", "a_b", "a.b", "*", "t.*", "(", " ", "\x00", "\xff\xfe", "é\n\"", "User:bob", "User:*", "127.0.0.1", "kafka-cluster",
		"consumer", "range", "uniform", "user", "client-id", "ip", "consumer_byte_rate", "Empty", "Ongoing", "PLAIN",
		strings.Repeat("n", 249), strings.Repeat("n", math.MaxInt16), strings.Repeat("\xff", 20_000), strings.Repeat("n", math.MaxInt16+1),
	}
	settingValues = []string{
		"0", "1", "-1", "14", "1024", "1048576", "2147483647", "9223372036854775807", "0.5", "NaN", "true", "", ",", "*", "0:1",
		"compact", "compact,delete", "gzip", "lz4", "snappy", "zstd", "uncompressed", "LogAppendTime",
	}
)

type field struct {
	name string
	reflect.Value
}

// fieldsOf lists a message's fields at every depth, with the first items of each list.
func fieldsOf(name string, v reflect.Value) (all []field) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.CanSet() {
			all = append(all, field{name, v})
		}
		if !v.IsNil() && v.Elem().Kind() == reflect.Struct {
			all = append(all, fieldsOf(name, v.Elem())...)
		}
	case reflect.Struct:
		for described, value := range v.Fields() {
			if described.IsExported() && described.Name != "Version" {
				all = append(all, fieldsOf(described.Name, value)...)
			}
		}
	case reflect.Slice:
		all = append(all, field{name, v})
		for i := 0; i < min(v.Len(), 3) && v.Type() != reflect.TypeFor[[]byte](); i++ {
			all = append(all, fieldsOf(name, v.Index(i))...)
		}
	default:
		all = append(all, field{name, v})
	}
	return all
}

func (m *mutator) hear(resp kmsg.Response) {
	for _, f := range fieldsOf("", reflect.ValueOf(resp)) {
		if v := reflect.Indirect(f.Value); v.IsValid() && v.Kind() != reflect.Slice && (!v.CanInt() || v.Int() >= 0) && !v.Equal(reflect.ValueOf("")) {
			m.heard[f.name] = v
		}
	}
}

func (m *mutator) recall(f field) {
	if v, ok := m.heard[f.name]; ok && v.Type() == f.Type() {
		f.Set(v)
	}
}

func (m *mutator) lastHeard(name string) int64 {
	if v, ok := m.heard[name]; ok {
		return v.Int()
	}
	return 0
}

// mutate changes a few fields, and returns how to take that back.
func (m *mutator) mutate(req kmsg.Request) (undo func()) {
	var changed, before []reflect.Value
	change := func(f field, how func(field)) {
		changed, before = append(changed, f.Value), append(before, reflect.ValueOf(f.Interface()))
		how(f)
	}
	if m.OneIn(2) { // as a client that keeps up would
		for _, f := range fieldsOf("", reflect.ValueOf(req)) {
			if slices.Contains([]string{"ProducerID", "ProducerEpoch", "MemberID", "MemberEpoch", "Generation", "SessionID"}, f.name) {
				change(f, m.recall)
			}
		}
	}
	for range m.Below(5) {
		if all := fieldsOf("", reflect.ValueOf(req)); len(all) > 0 {
			change(fuzztest.Pick(m.Tape, all...), m.change)
		}
	}
	if produce, ok := req.(*kmsg.ProduceRequest); ok && m.OneIn(2) && len(produce.Topics) > 0 && len(produce.Topics[0].Partitions) > 0 {
		change(field{"Records", reflect.ValueOf(&produce.Topics[0].Partitions[0].Records).Elem()}, m.change)
		change(field{"TransactionID", reflect.ValueOf(&produce.TransactionID).Elem()}, func(f field) { f.Set(reflect.ValueOf(new("txn"))) })
	}
	return func() {
		for i, v := range slices.Backward(changed) {
			v.Set(before[i])
		}
	}
}

func (m *mutator) change(f field) {
	switch kind := f.Kind(); {
	case m.OneIn(8):
		f.SetZero()
	case m.OneIn(7):
		m.recall(f)
	case kind == reflect.Bool:
		f.SetBool(!f.Bool())
	case f.CanInt() && m.OneIn(4):
		f.SetInt(f.Int() + fuzztest.Pick[int64](m.Tape, 1, -1))
	case f.CanInt():
		f.SetInt(fuzztest.Pick(m.Tape, edgeNumbers...))
	case f.CanFloat():
		f.SetFloat(fuzztest.Pick(m.Tape, 1, -1, 0.5, 1e9, math.MaxFloat64, math.Inf(1), math.NaN()))
	case kind == reflect.String:
		f.SetString(m.text(f.name))
	case kind == reflect.Array:
		f.Set(reflect.ValueOf([16]byte{15: byte(m.Below(3))}).Convert(f.Type()))
	case kind == reflect.Pointer:
		f.Set(m.fresh(f.name, f.Type().Elem()).Addr())
	case f.Type() == reflect.TypeFor[[]byte]():
		f.SetBytes(m.bytes(f.name))
	case kind == reflect.Slice:
		m.changeList(f)
	}
}

func (m *mutator) fresh(name string, typ reflect.Type) reflect.Value {
	v := reflect.New(typ)
	if defaulted, ok := v.Interface().(interface{ Default() }); ok {
		defaulted.Default()
	}
	for _, f := range fieldsOf(name, v.Elem()) {
		if typ.Kind() != reflect.Struct || m.OneIn(2) {
			m.change(f)
		}
	}
	return v.Elem()
}

func (m *mutator) changeList(f field) {
	list := reflect.AppendSlice(reflect.MakeSlice(f.Type(), 0, 0), f.Value)
	switch how := m.Below(4); {
	case how == 0:
		list = list.Slice(0, 0)
	case how == 1 && 0 < list.Len() && list.Len() < 10:
		for range fuzztest.Pick(m.Tape, 1, 1, 2, 40) {
			list = reflect.Append(list, list.Index(0))
		}
	default:
		list = reflect.Append(list, m.fresh(f.name, f.Type().Elem()))
	}
	f.Set(list)
}

func (m *mutator) text(name string) string {
	switch {
	case m.OneIn(4):
		return fuzztest.Pick(m.Tape, oddTexts...)
	case m.OneIn(16):
		return string(m.Bytes(m.Below(8)))
	case name == "Value":
		return fuzztest.Pick(m.Tape, settingValues...)
	case name == "Name" || name == "ConfigNames":
		return fuzztest.Pick(m.Tape, config.Definitions(fuzztest.Pick(m.Tape, config.Topic, config.Topic, config.Broker, config.Group))...).Name
	}
	return fuzztest.Pick(m.Tape, names...)
}

func (m *mutator) bytes(name string) []byte {
	switch {
	case m.OneIn(8):
		return m.Bytes(m.Below(40))
	case name == "Records":
		return m.records()
	case name == "Metadata":
		return m.garble((&kmsg.ConsumerMemberMetadata{
			Version: int16(m.Below(5)), Topics: []string{m.text("Topic")},
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: []int32{int32(m.Below(3))}}},
		}).AppendTo(nil))
	}
	return m.garble((&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{0}}}}).AppendTo(nil))
}

var oddBatches = batchtest.Cases(time.Now().UnixMilli())

func (m *mutator) records() []byte {
	if m.OneIn(4) {
		return fuzztest.Pick(m.Tape, oddBatches...).Data
	}
	builder := batch.Builder{Codec: batch.Codec(m.Below(5))}
	for range 1 + m.Below(3) {
		builder.Add(time.Now().UnixMilli(), fuzztest.Pick(m.Tape, []byte("k"), nil), m.Bytes(m.Below(4)))
	}
	id, epoch := m.lastHeard("ProducerID"), int16(m.lastHeard("ProducerEpoch"))
	if m.OneIn(2) {
		return builder.BuildTransactional(id, epoch)
	} else if m.OneIn(2) {
		builder.Producer = &batch.Producer{ID: id, Epoch: epoch, Sequence: int32(fuzztest.Pick(m.Tape, edgeNumbers...))}
	}
	return batchtest.Seal(m.garble(builder.Build()))
}

// garble sometimes overwrites a few bytes.
func (m *mutator) garble(data []byte) []byte {
	if len(data) > 0 && m.OneIn(4) {
		copy(data[m.Below(min(len(data), 256)):], fuzztest.Pick(m.Tape, m.Bytes(1), []byte{0x7f, 0xff, 0xff, 0xff}, []byte{0xff, 0xff, 0xff, 0xff, 0x07}))
	}
	return data
}
