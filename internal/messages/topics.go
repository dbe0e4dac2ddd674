package messages

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/metadata"
)

// TopicName returns the name of a topic that a request gives by name or by id, or "" for an unknown id.
func TopicName(image *metadata.Image, name string, id [16]byte) string {
	if t := image.TopicByID(id); name == "" && t != nil {
		return t.Name
	}
	return name
}

// Topics returns the topics that a request names. One may come more than once.
func Topics(req kmsg.Request, image *metadata.Image) (names []string) {
	var walk func(field string, v reflect.Value)
	walk = func(field string, v reflect.Value) {
		switch v = reflect.Indirect(v); v.Kind() {
		case reflect.String:
			if (field == "Topic" || field == "TopicNames") && v.Len() > 0 {
				names = append(names, v.String())
			}
		case reflect.Array:
			if id, ok := v.Interface().([16]byte); ok && field == "TopicID" && image.TopicByID(id) != nil {
				names = append(names, TopicName(image, "", id))
			}
		case reflect.Slice:
			for i := 0; i < v.Len() && field != "Partitions" && v.Type().Elem().Kind() != reflect.Uint8; i++ {
				walk(field, v.Index(i))
			}
		case reflect.Struct:
			for f, value := range v.Fields() {
				if f.IsExported() {
					walk(f.Name, value)
				}
			}
		}
	}
	walk("", reflect.ValueOf(req))
	return names
}
