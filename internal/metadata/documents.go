package metadata

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The documents of format 1:
//
//	cluster                     Cluster
//	controller                  Controller
//	latest_producer_id_block    the next free producer id
//	config/brokers/ID           a broker's dynamic settings; id -1 for every broker's
//	config/groups/ID            a group's settings, with its id in base64url
//	config/quotas/ENTITY        Quota, with its entity in base64url
//	config/users/NAME           User, with its name in base64url
//	acls/HASH                   an ACL
//	brokers/ids/ID              Broker
//	brokers/topics/NAME         Topic
//	brokers/topics/NAME/PAGE    up to 256 partitions
const (
	clusterPath     = "cluster"
	controllerPath  = "controller"
	producerIDsPath = "latest_producer_id_block"
	configsPath     = "config/brokers/"
	groupsPath      = "config/groups/"
	quotasPath      = "config/quotas/"
	usersPath       = "config/users/"
	aclsPath        = "acls/"
	brokersPath     = "brokers/ids/"
	topicsPath      = "brokers/topics/"
)

type producerIDsDocument struct {
	Next int64 `json:"next"`
}

type configsDocument struct {
	Broker  int32             `json:"broker"`
	Configs map[string]string `json:"configs"`
}

type pageDocument struct {
	Partitions []*Partition `json:"partitions"`
}

func brokerPath(id int32) string             { return brokersPath + strconv.Itoa(int(id)) }
func topicPath(name string) string           { return topicsPath + name }
func pagePath(topic string, page int) string { return topicsPath + topic + "/" + strconv.Itoa(page) }

// Apply returns the step to the image that a commit leads to.
func (im *Image) Apply(c Commit) (Delta, error) {
	next := *im
	if c.Whole {
		next = *Empty()
	}
	next.Revision = c.Revision

	// The format comes first: a newer one may explain documents that would otherwise look damaged.
	if i := slices.IndexFunc(c.Documents, func(d Document) bool { return d.Path == clusterPath }); i >= 0 {
		if err := json.Unmarshal(c.Documents[i].Value, &next.Cluster); err != nil {
			return Delta{}, fmt.Errorf("metadata document %q: %w", clusterPath, err)
		}
		if next.Cluster.Format > Format {
			return Delta{}, fmt.Errorf("the metadata has format %d, and this build reads up to %d: use a newer Klamm", next.Cluster.Format, Format)
		}
	}

	var topics []string
	for _, d := range c.Documents {
		if err := next.read(d); err != nil {
			return Delta{}, fmt.Errorf("metadata document %q: %w", d.Path, err)
		}
		if rest, ok := strings.CutPrefix(d.Path, topicsPath); ok {
			name, _, _ := strings.Cut(rest, "/")
			topics = append(topics, name)
		}
	}
	if c.Whole {
		return next.Since(im), nil
	}
	slices.Sort(topics)
	return Delta{Before: im, After: &next, Topics: slices.Compact(topics)}, nil
}

func (im *Image) read(d Document) error {
	switch {
	case d.Path == clusterPath:
		return nil
	case d.Path == controllerPath:
		return json.Unmarshal(d.Value, &im.Controller)
	case d.Path == producerIDsPath:
		var ids producerIDsDocument
		err := json.Unmarshal(d.Value, &ids)
		im.NextProducerID = ids.Next
		return err
	case strings.HasPrefix(d.Path, configsPath):
		var document configsDocument
		err := json.Unmarshal(d.Value, &document)
		im.setBrokerConfigs(document.Broker, document.Configs)
		return err
	case im.ACLs.holds(d):
		return im.ACLs.read(d)
	case im.groupConfigs.holds(d):
		return im.groupConfigs.read(d)
	case im.Quotas.holds(d):
		return im.Quotas.read(d)
	case im.Users.holds(d):
		return im.Users.read(d)
	case strings.HasPrefix(d.Path, brokersPath) && d.Value == nil:
		id, err := strconv.ParseInt(strings.TrimPrefix(d.Path, brokersPath), 10, 32)
		im.removeBroker(int32(id))
		return err
	case strings.HasPrefix(d.Path, brokersPath):
		var b Broker
		err := json.Unmarshal(d.Value, &b)
		im.setBroker(&b)
		return err
	case strings.HasPrefix(d.Path, topicsPath):
		name, page, isPage := strings.Cut(strings.TrimPrefix(d.Path, topicsPath), "/")
		if isPage {
			return im.readPage(name, page, d.Value)
		}
		return im.readTopic(name, d.Value)
	}
	return errors.New("unknown path")
}

func (im *Image) readTopic(name string, value []byte) error {
	if value == nil {
		im.removeTopic(im.TopicOrHidden(name))
		return nil
	}
	t := Topic{Name: name}
	if err := json.Unmarshal(value, &t); err != nil {
		return err
	}
	if other, taken := im.topicNames.Get(t.ID); taken && other != name {
		return fmt.Errorf("its id is that of topic %q", other)
	}
	if old := im.TopicOrHidden(name); old != nil && old.ID == t.ID {
		t.pages = old.pages
	}
	im.setTopic(&t)
	return nil
}

func (im *Image) readPage(topic, page string, value []byte) error {
	if value == nil {
		return nil // pages go only with their topic
	}
	number, err := strconv.ParseUint(page, 10, 16)
	t := im.TopicOrHidden(topic)
	if err != nil || t == nil {
		return errors.New("it is no page of a topic")
	}
	var document pageDocument
	if err := json.Unmarshal(value, &document); err != nil {
		return err
	}
	im.setTopic(t.withPage(int(number), document.Partitions))
	return nil
}
