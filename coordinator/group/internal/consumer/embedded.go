package consumer

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/metadata"
)

// Classic consumers wrap these in JoinGroup and SyncGroup. A later version only ever adds fields at the end.
//
//	subscription   version, topics, user data; v1 owned partitions; v2 generation; v3 rack
//	assignment     version, partitions, user data
const newestEmbedded = 3

type subscription struct {
	topics []string
	owned  Owned // never nil
	rack   *string
}

func readSubscription(data []byte, image *metadata.Image) (subscription, error) {
	r := &kbin.Reader{Src: data}
	s, version := subscription{owned: Owned{}}, r.Int16()
	for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
		s.topics = append(s.topics, r.String())
	}
	r.NullableBytes()
	if version >= 1 {
		s.owned = readPartitions(r, image)
	}
	if version >= 2 {
		r.Int32()
	}
	if version >= 3 {
		if s.rack = r.NullableString(); text(s.rack) == "" {
			s.rack = nil
		}
	}
	if !r.Ok() || version < 0 {
		return s, errors.New("its subscription is not a consumer's")
	}
	s.topics = sortedSet(s.topics)
	return s, nil
}

func readAssignment(data []byte, image *metadata.Image) ([]record.Partition, error) {
	if len(data) == 0 {
		return nil, nil
	}
	r := &kbin.Reader{Src: data}
	version, partitions, userData := r.Int16(), readPartitions(r, image), r.NullableBytes()
	switch {
	case !r.Ok() || version < 0:
		return nil, errors.New("its assignment is not a consumer's")
	case len(userData) > 0:
		return nil, errors.New("its assignor sends data of its own, which the coordinator's would not")
	}
	return partitions, nil
}

// readPartitions leaves out those that do not exist.
func readPartitions(r *kbin.Reader, image *metadata.Image) []record.Partition {
	partitions := []record.Partition{}
	for topics := r.ArrayLen(); topics > 0 && r.Ok(); topics-- {
		t := image.Topic(r.String())
		for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
			if index := r.Int32(); t != nil && t.Partition(index) != nil {
				partitions = append(partitions, record.Partition{Topic: t.ID, Index: index})
			}
		}
	}
	return partitions
}

// writeAssignment uses the version of the member's subscription.
func writeAssignment(m *member, grants record.Grants, image *metadata.Image) []byte {
	var body []byte
	topics := 0
	for _, run := range record.ByTopic(grants.Sorted()) {
		if t := image.TopicByID(run[0].Topic); t != nil {
			topics++
			body = kbin.AppendArrayLen(kbin.AppendString(body, t.Name), len(run))
			for _, p := range run {
				body = kbin.AppendInt32(body, p.Index)
			}
		}
	}
	subscription := kbin.Reader{Src: m.profile.Classic.Protocols[0].Metadata}
	head := kbin.AppendArrayLen(kbin.AppendInt16(nil, min(subscription.Int16(), newestEmbedded)), topics)
	return kbin.AppendNullableBytes(append(head, body...), nil)
}
