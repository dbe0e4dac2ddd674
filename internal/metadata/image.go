// Package metadata holds all cluster state as one immutable Image, and the way it changes.
//
// A change is a pure function that edits a Draft of an image. The draft yields a Commit: the JSON documents that
// differ, under the next revision. A Store accepts that commit only while it is still at the draft's revision, and
// every broker, the writer too, learns of it by applying those documents. Nothing reachable from an Image is ever
// modified, so a request reads one without a lock.
package metadata

import (
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/benbjohnson/immutable"

	"github.com/klamm/klamm/internal/auth/acl"
	"github.com/klamm/klamm/internal/uuid"
)

// Image is the state of the cluster at one revision.
type Image struct {
	Revision int64
	Cluster  Cluster
	// Controller has the id NoBroker while no broker is live.
	Controller Controller
	// NextProducerID is the first id that no broker has reserved.
	NextProducerID int64
	Users          Collection[User]
	ACLs           Collection[acl.ACL]
	Quotas         Collection[Quota]

	brokers       map[int32]*Broker
	brokerConfigs map[int32]map[string]string
	groupConfigs  Collection[groupDocument]
	topics        *immutable.Map[string, *Topic] // by topicKey
	topicNames    *immutable.Map[uuid.UUID, string]
	partitions    int
}

// MaxTopicNameLength is as in Kafka.
const MaxTopicNameLength = 249

// topicKey is the same for names that collide: as in Kafka, "a.b" and "a_b" cannot both exist.
func topicKey(name string) string { return strings.ReplaceAll(name, "_", ".") }

// Format is the version of the stored documents that this build reads and writes.
const Format = 1

// Cluster identifies a cluster. It is the first thing written to a store.
type Cluster struct {
	Format int    `json:"format"`
	ID     string `json:"cluster_id"`
	// StoreID is random and comes from no setting, so that data folders can tell a wiped store from their own.
	StoreID uuid.UUID `json:"store_id"`
}

// Delta is the step from one image to a later one.
type Delta struct {
	Before, After *Image
	// Topics names those that changed, came or went.
	Topics []string
}

// BrokersChanged reports whether any registration differs.
func (d Delta) BrokersChanged() bool { return !maps.Equal(d.Before.brokers, d.After.brokers) }

// Empty returns the image of a store that was never written.
func Empty() *Image {
	return &Image{
		Controller:   Controller{ID: NoBroker},
		Users:        newCollection[User](usersPath),
		ACLs:         newCollection[acl.ACL](aclsPath),
		Quotas:       newCollection[Quota](quotasPath),
		groupConfigs: newCollection[groupDocument](groupsPath),
		topics:       immutable.NewMap[string, *Topic](hasher[string]{}),
		topicNames:   immutable.NewMap[uuid.UUID, string](hasher[uuid.UUID]{}),
	}
}

// Broker returns a registered broker, or nil.
func (im *Image) Broker(id int32) *Broker { return im.brokers[id] }

// Brokers returns the registered brokers in order of id.
func (im *Image) Brokers() []*Broker {
	return slices.SortedFunc(maps.Values(im.brokers), func(a, b *Broker) int { return int(a.ID) - int(b.ID) })
}

// EveryBroker stands for a broker's id in BrokerConfigs, for the settings that all brokers share.
const EveryBroker int32 = -1

// BrokerConfigs returns the settings that were made for a broker at run time.
func (im *Image) BrokerConfigs(id int32) map[string]string { return im.brokerConfigs[id] }

// Live reports whether a broker is registered and not fenced.
func (im *Image) Live(id int32) bool {
	b := im.brokers[id]
	return b != nil && !b.Fenced
}

// LiveRun reports whether a broker is live, and in that run.
func (im *Image) LiveRun(run Incarnation) bool {
	return im.Live(run.ID) && im.brokers[run.ID].Incarnation == run
}

// AnySuspected reports whether a broker may be about to be fenced.
func (im *Image) AnySuspected() bool {
	return slices.ContainsFunc(im.Brokers(), func(b *Broker) bool { return b.Suspected != 0 })
}

// LiveBrokers returns the live brokers in order of id.
func (im *Image) LiveBrokers() []*Broker {
	return slices.DeleteFunc(im.Brokers(), func(b *Broker) bool { return b.Fenced })
}

// Topic returns the topic of that name, or nil if there is none or it is hidden.
func (im *Image) Topic(name string) *Topic {
	if t := im.TopicOrHidden(name); t != nil && !t.Hidden() {
		return t
	}
	return nil
}

// TopicOrHidden is Topic for those who make topics.
func (im *Image) TopicOrHidden(name string) *Topic {
	if t := im.TopicNamedLike(name); t != nil && t.Name == name {
		return t
	}
	return nil
}

// TopicNamedLike returns the topic, hidden or not, whose name equals or collides with this one.
func (im *Image) TopicNamedLike(name string) *Topic {
	if len(name) > MaxTopicNameLength { // a request may have a huge one looked up for each of its partitions
		return nil
	}
	t, _ := im.topics.Get(topicKey(name))
	return t
}

// PartitionCount returns how many partitions all topics have.
func (im *Image) PartitionCount() int { return im.partitions }

// TopicByID returns the topic with that id, or nil.
func (im *Image) TopicByID(id uuid.UUID) *Topic {
	if name, ok := im.topicNames.Get(id); ok {
		return im.Topic(name)
	}
	return nil
}

// Topics yields the topics that are not hidden, in no order.
func (im *Image) Topics() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for t := range im.TopicsAndHidden() {
			if !t.Hidden() && !yield(t) {
				return
			}
		}
	}
}

// TopicsAndHidden yields every topic, in no order.
func (im *Image) TopicsAndHidden() iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		for it := im.topics.Iterator(); !it.Done(); {
			if _, t, _ := it.Next(); !yield(t) {
				return
			}
		}
	}
}

// Since returns the delta from before to this image, taking every topic of either as changed.
func (im *Image) Since(before *Image) Delta {
	delta := Delta{Before: before, After: im}
	for t := range im.Topics() {
		delta.Topics = append(delta.Topics, t.Name)
	}
	for t := range before.Topics() {
		if im.Topic(t.Name) == nil {
			delta.Topics = append(delta.Topics, t.Name)
		}
	}
	return delta
}

// The setters below are for an image that is not yet shared. They leave what it shares with others untouched.

func (im *Image) setBroker(b *Broker) { im.brokers = with(im.brokers, b.ID, b) }

func (im *Image) removeBroker(id int32) {
	im.brokers = maps.Clone(im.brokers)
	delete(im.brokers, id)
}

func (im *Image) setBrokerConfigs(id int32, configs map[string]string) {
	im.brokerConfigs = with(im.brokerConfigs, id, configs)
}

// with returns a copy of a small map that has one entry more.
func with[V any](old map[int32]V, key int32, value V) map[int32]V {
	next := make(map[int32]V, len(old)+1)
	maps.Copy(next, old)
	next[key] = value
	return next
}

func (im *Image) setTopic(t *Topic) {
	if old := im.TopicNamedLike(t.Name); old != nil && old.ID == t.ID {
		im.partitions -= int(old.PartitionCount())
	} else {
		im.removeTopic(old)
		im.topicNames = im.topicNames.Set(t.ID, t.Name)
	}
	im.topics = im.topics.Set(topicKey(t.Name), t)
	im.partitions += int(t.PartitionCount())
}

func (im *Image) removeTopic(t *Topic) {
	if t != nil {
		im.topics = im.topics.Delete(topicKey(t.Name))
		im.topicNames = im.topicNames.Delete(t.ID)
		im.partitions -= int(t.PartitionCount())
	}
}

var hashSeed = maphash.MakeSeed()

type hasher[K comparable] struct{}

func (hasher[K]) Hash(key K) uint32 { return uint32(maphash.Comparable(hashSeed, key)) }
func (hasher[K]) Equal(a, b K) bool { return a == b }
