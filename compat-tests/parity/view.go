//go:build compat

package parity

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A response is compared as a tree. Its leaves are texts and ids.
type tree map[string]any

var runStart = time.Now()

// ordered names the lists whose order means something. Kafka fills most others from hash tables.
var ordered = []string{
	"DescribeConfigsResponseResourceConfigConfigSynonym", "DescribeTopicPartitionsResponseTopic",
	"DescribeTopicPartitionsResponseTopicPartition", "ProduceResponseTopicPartitionErrorRecord",
}

// labelFields identify an element of a list.
var labelFields = []string{"TransactionalID", "Topic", "Partition", "Group", "Name", "ResourceName", "Key", "MemberID", "NodeID", "ProducerID", "User", "Mechanism"}

var trailingUUID = regexp.MustCompile(`-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// view turns one broker's responses into trees.
type view struct {
	side    int
	addr    string
	twins   twins
	prefix  string // of the scenario's names
	ownOnly bool   // leaves out the topics and groups of other scenarios
}

// masked says what stands for a value that must vary. These are all the masks there are.
func (w view) masked(field string, value any) (mask string, ok bool) {
	host, port, _ := net.SplitHostPort(w.addr)
	number, _ := value.(int64)
	switch field {
	case "Host":
		return "own", value == host
	case "Port":
		return "own", fmt.Sprint(value) == port
	case "Documentation", "Dir":
		return "text", value != ""
	case "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch":
		return "positive", number > 0
	case "LogAppendTime", "Timestamp", "FirstTimestamp", "MaxTimestamp", "LastTimestamp", "StartTimestamp":
		return "now", number >= runStart.UnixMilli() && number <= time.Now().UnixMilli()
	}
	return "", false
}

func (w view) of(field string, v reflect.Value) any {
	switch data, isBytes := v.Interface().([]byte); {
	case field == "ErrorMessage":
		return "text"
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil():
		return "null"
	case v.Kind() == reflect.Pointer:
		return w.of(field, v.Elem())
	case field == "RecordBatches":
		return w.batches(data)
	case isBytes:
		return strconv.Quote(string(data))
	case field == "Partitions" && v.Type() == reflect.TypeFor[[]int32]():
		return fmt.Sprint(slices.Sorted(slices.Values(v.Interface().([]int32))))
	case field == "SubscribedTopics":
		return fmt.Sprint(slices.Sorted(slices.Values(v.Interface().([]string))))
	case v.Type() == reflect.TypeFor[kmsg.Tags]():
		return fmt.Sprint(v.Interface())
	case v.Type() == reflect.TypeFor[kmsg.DescribeTransactionsResponseTransactionStateTopic]():
		return fmt.Sprint(slices.Sorted(slices.Values(v.FieldByName("Partitions").Interface().([]int32))))
	case v.Kind() == reflect.Struct:
		fields := tree{}
		for f, value := range v.Fields() {
			fields["."+f.Name] = w.of(f.Name, value)
		}
		if p, ok := v.Interface().(kmsg.FetchResponseTopicPartition); ok {
			w.splitAborts(p, fields)
		}
		return fields
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		return w.list(v)
	}
	if kind := idKind(field, v.Interface()); kind != "" {
		return id{kind, v.Interface()}
	}
	if mask, ok := w.masked(field, v.Interface()); ok {
		return mask
	}
	if v.Kind() == reflect.String {
		return strconv.Quote(v.String())
	}
	return fmt.Sprint(v.Interface())
}

func (w view) list(v reflect.Value) any {
	elements, order := tree{}, []string{}
	for i := range v.Len() {
		label, name := w.label(v.Index(i))
		if w.ownOnly && name != "" && !strings.HasPrefix(name, w.prefix) {
			continue
		}
		label = strings.ReplaceAll(label, w.prefix, "")
		for elements["["+label+"]"] != nil {
			label += "'"
		}
		elements["["+label+"]"], order = w.of("", v.Index(i)), append(order, label)
	}
	if slices.Contains(ordered, v.Type().Elem().Name()) && len(order) > 1 {
		elements[".order"] = strings.Join(order, " ")
	}
	if len(elements) == 0 && w.ownOnly {
		return "null" // as kmsg decodes an empty list
	}
	return elements
}

// label names an element alike on both sides. It also returns the topic or group that the element is about, if any.
func (w view) label(element reflect.Value) (label, name string) {
	switch e := element.Interface().(type) {
	case kmsg.ApiVersionsResponseApiKey:
		return kmsg.NameForKey(e.ApiKey), ""
	case kmsg.DescribeClientQuotasResponseEntry, kmsg.AlterClientQuotasResponseEntry:
		return entityLabel(element.FieldByName("Entity")), ""
	case kmsg.DescribeClientQuotasResponseEntryEntity, kmsg.AlterClientQuotasResponseEntryEntity:
		return element.FieldByName("Type").String(), ""
	case kmsg.DescribeACLsResponseResource:
		return fmt.Sprint(e.ResourceType, e.ResourcePatternType, " ", e.ResourceName), ""
	case kmsg.DescribeACLsResponseResourceACL:
		return fmt.Sprintf("%s %s %v %v", e.Principal, e.Host, e.Operation, e.PermissionType), ""
	case kmsg.DeleteACLsResponseResultMatchingACL:
		return fmt.Sprintf("%v %v %s %s %s %v %v", e.ResourceType, e.ResourcePatternType, e.ResourceName, e.Principal, e.Host, e.Operation, e.PermissionType), ""
	case kmsg.ListConfigResourcesResponseConfigResource:
		if e.Type != int8(kmsg.ConfigResourceTypeBroker) && e.Type != int8(kmsg.ConfigResourceTypeBrokerLogger) {
			name = e.Name
		}
		return fmt.Sprintf("%s %s", kmsg.ConfigResourceType(e.Type), e.Name), name
	}
	for _, field := range slices.Concat(labelFields, []string{"TopicID"}) {
		value := reflect.Indirect(element.FieldByName(field))
		if !value.IsValid() || value.Interface() == "" {
			continue
		}
		i := id{field, value.Interface()}
		if w.side == klamm {
			i = w.twins.other(klamm, i)
		}
		if uuid, ok := i.value.([16]byte); ok {
			i.value = hex.EncodeToString(uuid[:])
		}
		if label = fmt.Sprint(i.value); field == "Topic" || field == "Group" || field == "TransactionalID" {
			name = label
		}
		return trailingUUID.ReplaceAllString(label, ""), name // a member's id begins with its client's
	}
	return "", ""
}

// entityLabel names whom a quota is for.
func entityLabel(entity reflect.Value) string {
	var parts []string
	for _, part := range entity.Seq2() {
		parts = append(parts, part.FieldByName("Type").String()+"="+brief(part.FieldByName("Name").Interface()))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// splitAborts shows apart the aborted transactions that begin after a fetch's records.
func (w view) splitAborts(p kmsg.FetchResponseTopicPartition, fields tree) {
	var end int64
	for data, header := p.RecordBatches, new(kmsg.RecordBatch); header.ReadFrom(data) == nil; data = data[atLeaderEpoch+header.Length:] {
		end = header.FirstOffset + int64(header.LastOffsetDelta) + 1
	}
	overlapping := slices.DeleteFunc(slices.Clone(p.AbortedTransactions), func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return a.FirstOffset >= end
	})
	fields[".AbortedTransactions"] = w.of("", reflect.ValueOf(overlapping))
	fields[".HasLaterAborts"] = strconv.FormatBool(len(overlapping) < len(p.AbortedTransactions))
}

// batches shows what a client would read: two compressors need not write the same bytes.
func (w view) batches(data []byte) tree {
	all := tree{}
	for len(data) >= atLeaderEpoch {
		size := atLeaderEpoch + int(binary.BigEndian.Uint32(data[atLength:]))
		if size > len(data) {
			break
		}
		header, records, err := decodeBatch(data[:size])
		shown := w.of("", reflect.ValueOf(header)).(tree)
		shown[".Records"], shown[".CRC"] = fmt.Sprintf("%q, error %v", records, err), strconv.FormatBool(intact(data[:size]))
		shown[".Length"] = strconv.Itoa(len(records))
		all[fmt.Sprintf("[%d]", len(all))], data = shown, data[size:]
	}
	if len(data) > 0 {
		all["[fragment]"] = tree{}
	}
	return all
}
