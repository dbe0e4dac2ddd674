package messages

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/uuid"
)

// An outline stops at maxOutlineBytes, plus the end of one value.
const maxOutlineBytes, maxItems, maxTextRunes = 1000, 6, 120

// Outline writes a request or a response for people, without the fields that are at their defaults. It holds no
// credential and no record: of bytes it gives only the size, and it leaves out logins and the values of settings.
func Outline(message interface{ Key() int16 }) string {
	if message.Key() == kmsg.SASLAuthenticate.Int16() {
		return "(hidden)"
	}
	var o outline
	o.value("", reflect.ValueOf(message))
	return o.String()
}

type outline struct{ strings.Builder }

func (o *outline) full() bool { return o.Len() > maxOutlineBytes }

func (o *outline) value(name string, v reflect.Value) {
	if v = reflect.Indirect(v); !v.IsValid() {
		o.WriteString("null")
		return
	}
	switch value := v.Interface().(type) {
	case string:
		if name == "Value" {
			o.WriteString("(hidden)")
		} else {
			fmt.Fprintf(o, "%.*q", maxTextRunes, value)
		}
	case [16]byte:
		o.WriteString(uuid.UUID(value).String())
	case []byte:
		if fmt.Fprintf(o, "%d B", len(value)); name == "Records" && len(value) >= batch.HeaderSize && !batch.Legacy(value) {
			b := batch.Batch(value)
			fmt.Fprintf(o, " (%d records, %s, producer %d, sequence %d)", b.RecordCount(), b.Codec(), b.ProducerID(), b.BaseSequence())
		}
	default:
		switch v.Kind() {
		case reflect.Struct:
			o.fields(v)
		case reflect.Slice:
			o.list(v)
		default:
			fmt.Fprint(o, value)
		}
	}
}

func (o *outline) fields(v reflect.Value) {
	defaults := reflect.New(v.Type())
	if d, ok := defaults.Interface().(interface{ Default() }); ok {
		d.Default()
	}
	o.WriteString("{")
	space := ""
	for f, field := range v.Fields() {
		always := f.Name == "Partition" || f.Name == "Acks" || strings.HasSuffix(f.Name, "Offset") && field.CanInt() && field.Int() == 0
		if !f.IsExported() || f.Name == "Version" || f.Name == "UnknownTags" ||
			!always && reflect.DeepEqual(field.Interface(), defaults.Elem().FieldByIndex(f.Index).Interface()) {
			continue
		} else if o.full() {
			o.WriteString(" …")
			break
		}
		o.WriteString(space + f.Name + "=")
		o.value(f.Name, field)
		space = " "
	}
	o.WriteString("}")
}

func (o *outline) list(v reflect.Value) {
	o.WriteString("[")
	for i := range v.Len() {
		if i > 0 {
			o.WriteString(" ")
		}
		if i == maxItems || o.full() {
			fmt.Fprintf(o, "… %d more", v.Len()-i)
			break
		}
		o.value("", v.Index(i))
	}
	o.WriteString("]")
}
