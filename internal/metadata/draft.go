package metadata

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// Change edits a draft. It may run again on a newer image, so it must depend on nothing else that moves.
// If it fails, its edits are dropped.
type Change func(*Draft) error

// ErrUnfinished is returned by a change that stopped because the draft was full. Its edits so far are committed,
// and it runs again on the result.
var ErrUnfinished = errors.New("the change needs another commit")

// Draft is an image being edited. Reading it shows the edits so far.
type Draft struct {
	Image
	edits map[string]edit
	size  int
}

// edit is a document to write, or to delete if its value is nil. Its size is an estimate from above.
type edit struct {
	value any
	size  int
}

// Edit starts the draft of the next revision.
func (im *Image) Edit() *Draft {
	d := &Draft{Image: *im, edits: map[string]edit{}}
	d.Revision++
	return d
}

// Try runs a change, and keeps its edits unless it fails.
func (d *Draft) Try(change Change) error {
	trial := &Draft{Image: d.Image, edits: maps.Clone(d.edits), size: d.size}
	err := change(trial)
	if trial.size > MaxCommitBytes { // here it fails alone, and not with every change that shares its commit
		return errcode.New(kerr.PolicyViolation, "the change needs %d bytes of metadata, and the limit is %d", trial.size, MaxCommitBytes)
	}
	if err == nil || errors.Is(err, ErrUnfinished) {
		*d = *trial
	}
	return err
}

// Edited reports whether there is anything to commit.
func (d *Draft) Edited() bool { return len(d.edits) > 0 }

// Full reports whether a change should stop here. One more topic or page still fits.
func (d *Draft) Full() bool { return d.size > MaxCommitBytes/4 }

// Commit encodes the edits.
func (d *Draft) Commit() (Commit, error) {
	c := Commit{Revision: d.Revision}
	for _, path := range slices.Sorted(maps.Keys(d.edits)) {
		document := Document{Path: path}
		if value := d.edits[path].value; value != nil {
			var err error
			if document.Value, err = json.Marshal(value); err != nil {
				return Commit{}, err
			}
		}
		c.Documents = append(c.Documents, document)
	}
	if c.Size() > MaxCommitBytes {
		return Commit{}, fmt.Errorf("a metadata change of %d bytes is above the limit of %d", c.Size(), MaxCommitBytes)
	}
	return c, nil
}

func (d *Draft) write(path string, value any, size int) {
	const overhead = 200 // field names, and what a store adds to each document
	size += len(path) + overhead
	d.size += size - d.edits[path].size
	d.edits[path] = edit{value, size}
}

// PutCluster names the cluster.
func (d *Draft) PutCluster(c Cluster) {
	d.Cluster = c
	d.write(clusterPath, c, len(c.ID))
}

// PutController names the controller.
func (d *Draft) PutController(c Controller) {
	d.Controller = c
	d.write(controllerPath, c, 0)
}

// PutNextProducerID records that the ids below next are taken.
func (d *Draft) PutNextProducerID(next int64) {
	d.NextProducerID = next
	d.write(producerIDsPath, producerIDsDocument{Next: next}, 0)
}

// PutBroker adds or replaces a registration.
func (d *Draft) PutBroker(b Broker) {
	d.setBroker(&b)
	d.write(brokerPath(b.ID), b, encodedSize(b))
}

// DeleteBroker removes a registration.
func (d *Draft) DeleteBroker(id int32) {
	d.removeBroker(id)
	d.write(brokerPath(id), nil, 0)
}

// PutBrokerConfigs replaces a broker's dynamic settings.
func (d *Draft) PutBrokerConfigs(id int32, configs map[string]string) {
	d.setBrokerConfigs(id, configs)
	d.write(configsPath+strconv.Itoa(int(id)), configsDocument{id, configs}, encodedSize(configs))
}

// PutTopic adds a topic with no partitions yet, or replaces one with an edited copy of itself.
func (d *Draft) PutTopic(t Topic) {
	d.setTopic(&t)
	d.write(topicPath(t.Name), t, encodedSize(t.Configs))
}

func encodedSize(value any) int {
	encoded, _ := json.Marshal(value) // never fails for these documents
	return len(encoded)
}

// DeleteTopic removes a topic with its partitions.
func (d *Draft) DeleteTopic(t *Topic) {
	d.removeTopic(t)
	d.write(topicPath(t.Name), nil, 0)
	for page := range t.pages {
		d.write(pagePath(t.Name, page), nil, 0)
	}
}

// PutPartition replaces a partition of an existing topic, or adds its next one.
func (d *Draft) PutPartition(topic string, index int32, p Partition) {
	t := d.TopicOrHidden(topic).withPartition(index, &p)
	d.setTopic(t)
	number := int(index / pageSize)
	page := t.pages[number]
	size := 0
	for _, p := range page {
		size += p.maxEncodedSize()
	}
	d.write(pagePath(topic, number), pageDocument{page}, size)
}
