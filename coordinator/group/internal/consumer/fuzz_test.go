package consumer

import (
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/fuzztest"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
)

// imageOf has topics of two partitions each.
func imageOf(names ...string) *metadata.Image {
	d := metadata.Empty().Edit()
	for i, name := range names {
		d.PutTopic(metadata.Topic{Name: name, ID: uuid.UUID{byte(1 + i)}})
		for index := range int32(2) {
			d.PutPartition(name, index, metadata.Partition{Replicas: []int32{1}})
		}
	}
	return &d.Image
}

// FuzzClassicPayloads holds that a subscription or an assignment means what it does to kmsg, as far as it exists.
func FuzzClassicPayloads(f *testing.F) {
	image := imageOf("a", "b")
	for version := range int16(newestEmbedded + 1) {
		f.Add((&kmsg.ConsumerMemberMetadata{
			Version: version, Topics: []string{"b", "a", "b"}, Rack: new("r"),
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "a", Partitions: []int32{1, 2}}},
		}).AppendTo(nil))
	}
	f.Add((&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "b", Partitions: []int32{0, 1}}, {Topic: "c"}}}).AppendTo(nil))
	existing := func(all []record.Partition, topic string, indexes []int32) []record.Partition {
		for _, index := range indexes {
			if t := image.Topic(topic); t != nil && (index == 0 || index == 1) {
				all = append(all, record.Partition{Topic: t.ID, Index: index})
			}
		}
		return all
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var subscribed kmsg.ConsumerMemberMetadata
		if s, err := readSubscription(data, image); err == nil {
			err, owned := subscribed.ReadFrom(data), []record.Partition(nil)
			for _, o := range subscribed.OwnedPartitions {
				owned = existing(owned, o.Topic, o.Partitions)
			}
			slices.Sort(subscribed.Topics)
			if err != nil || !slices.Equal(s.topics, slices.Compact(subscribed.Topics)) || !slices.Equal(s.owned, owned) || text(s.rack) != text(subscribed.Rack) {
				t.Errorf("got %+v, and kmsg %+v, %v", s, subscribed, err)
			}
		}
		var assigned kmsg.ConsumerMemberAssignment
		if got, err := readAssignment(data, image); err == nil && len(data) > 0 {
			err, want := assigned.ReadFrom(data), []record.Partition(nil)
			for _, a := range assigned.Topics {
				want = existing(want, a.Topic, a.Partitions)
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("got %v, and kmsg %+v, %v", got, assigned, err)
			}
		}
	})
}

// FuzzPattern holds that a subscription's pattern compiles in bounded memory, and matches whole names only.
func FuzzPattern(f *testing.F) {
	names := []string{"a", "ab", "b.a", "orders-1"}
	image := imageOf(names...)
	for _, seed := range []string{"a|ab", `(?i)ORDERS-\d{1,3}`, `\Qb.a`, `[^\pL]*.*?`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var p *Pattern
		if fuzztest.Within(t, 64<<20, func() { p, _ = Compile(text) }); p == nil {
			return
		}
		unanchored := regexp.MustCompile(text)
		unanchored.Longest()
		p.Match(image)
		for _, name := range names {
			if want := unanchored.FindString(name) == name; p.matches[name] != want {
				t.Errorf("%q matches %q: %t", text, name, !want)
			}
		}
	})
}
