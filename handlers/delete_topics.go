package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/coordinator/controller"
	"github.com/klamm/klamm/internal/config"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/metadata"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/wire"
)

// topicRef is how a request names a topic. Exactly one of the two is valid.
type topicRef struct {
	name  string
	named bool
	id    uuid.UUID
}

func (h *Handlers) deleteTopics(ctx context.Context, call *wire.Call, req *kmsg.DeleteTopicsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteTopicsResponse)
	refs, entries := topicsToDelete(req)
	ctx, cancel := adminContext(ctx, req.TimeoutMillis)
	defer cancel()
	image, syncErr := h.cluster.Sync(ctx)
	var doomed []*metadata.Topic
	c := h.guard.caller(call) // an id has its name only in the image that was synced
	for _, ref := range refs {
		t, err := h.deletable(image, ref, entries)
		switch t, err = c.needDelete(ref, t, err); {
		case syncErr != nil:
			resp.Topics = append(resp.Topics, deletedTopic(ref, syncErr))
		case err == nil && ref.named && entries[topicRef{id: t.ID}] == 1: // refused under its id
		case err == nil:
			doomed = append(doomed, t)
		case t != nil:
			resp.Topics = append(resp.Topics, deletedTopic(topicRef{t.Name, true, t.ID}, err))
		default:
			resp.Topics = append(resp.Topics, deletedTopic(ref, err))
		}
	}

	errs := h.commitEach(ctx, changesFor(doomed, func(d *metadata.Draft, t *metadata.Topic) error {
		return controller.DeleteTopic(d, t.ID)
	}))
	for i, t := range doomed {
		if errs[i] == nil {
			h.logger.Info("deleted a topic", "topic", t.Name)
		}
		resp.Topics = append(resp.Topics, deletedTopic(topicRef{t.Name, true, t.ID}, errs[i]))
	}
	return resp
}

// topicsToDelete returns each reference of a request once, and how often it occurs.
func topicsToDelete(req *kmsg.DeleteTopicsRequest) (refs []topicRef, entries map[topicRef]int) {
	entries = map[topicRef]int{}
	add := func(ref topicRef) {
		if entries[ref]++; entries[ref] == 1 {
			refs = append(refs, ref)
		}
	}
	for _, name := range req.TopicNames {
		add(topicRef{name: name, named: true})
	}
	for _, t := range req.Topics {
		if t.Topic != nil {
			add(topicRef{*t.Topic, true, t.TopicID})
		} else {
			add(topicRef{id: t.TopicID})
		}
	}
	return refs, entries
}

func (h *Handlers) deletable(image *metadata.Image, ref topicRef, entries map[topicRef]int) (*metadata.Topic, error) {
	switch {
	case !config.DeleteTopics.Of(h.settings):
		return nil, errcode.New(kerr.TopicDeletionDisabled, "%s is false", config.DeleteTopics.Name)
	case ref.named == (ref.id != uuid.UUID{}):
		return nil, errcode.New(kerr.InvalidRequest, "a topic must be given by its name or by its id, and not both")
	case entries[ref] > 1:
		return nil, errcode.New(kerr.InvalidRequest, "the request gives this topic more than once")
	case ref.named && image.Topic(ref.name) == nil:
		return nil, errcode.New(kerr.UnknownTopicOrPartition, "there is no topic %q", ref.name)
	case ref.named:
		return image.Topic(ref.name), nil
	}
	t := image.TopicByID(ref.id)
	if t == nil {
		return nil, errcode.New(kerr.UnknownTopicID, "there is no topic with id %s", ref.id)
	}
	if entries[topicRef{name: t.Name, named: true}] > 0 {
		return t, errcode.New(kerr.InvalidRequest, "the request gives this topic by its name too")
	}
	return t, nil
}

func deletedTopic(ref topicRef, err error) kmsg.DeleteTopicsResponseTopic {
	topic := kmsg.DeleteTopicsResponseTopic{TopicID: ref.id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	if ref.named {
		topic.Topic = &ref.name
	}
	return topic
}
