package log

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/magiconair/properties"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
)

const (
	identityFile  = "meta.properties"
	formatVersion = 1

	formatKey    = "klamm.format.version"
	directoryKey = "directory.id"
	clusterKey   = "cluster.id"
	brokerKey    = "node.id"
	storeKey     = "klamm.store.id"
	revisionKey  = "klamm.store.revision"
)

// Owner is the broker that a data folder belongs to.
//
// The folder remembers the highest metadata revision under which it made a partition. A store that is behind that,
// or is another store, does not know all its partitions, and DeleteStrays would delete them.
type Owner struct {
	ClusterID string
	StoreID   uuid.UUID
	BrokerID  int32
	Revision  int64
}

// identity is the content of meta.properties.
type identity struct {
	id      uuid.UUID
	claimed bool
	owner   Owner
}

// ID returns the directory id, which is new for each new folder.
func (d *Dir) ID() uuid.UUID {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	return d.identity.id
}

// Claim records the folder's first owner. It refuses any other, and a store that has gone back in time.
func (d *Dir) Claim(o Owner) error {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	var err error
	switch have := d.identity.owner; {
	case !d.identity.claimed:
		o.Revision = have.Revision
		err = d.writeIdentity(identity{id: d.identity.id, claimed: true, owner: o})
	case have.ClusterID != o.ClusterID:
		err = fmt.Errorf("it belongs to cluster %q, not %q: the store was wiped or replaced, or is another cluster's (check zookeeper.connect and its chroot)",
			have.ClusterID, o.ClusterID)
	case have.BrokerID != o.BrokerID:
		err = fmt.Errorf("it belongs to broker %d, not %d", have.BrokerID, o.BrokerID)
	case have.StoreID != o.StoreID:
		err = fmt.Errorf("it belongs to metadata store %s, not %s: the store was wiped or replaced", have.StoreID, o.StoreID)
	case have.Revision > o.Revision:
		err = fmt.Errorf("it has partitions of metadata revision %d, and the store is at %d: the store was restored from an older copy",
			have.Revision, o.Revision)
	}
	if err != nil {
		return fmt.Errorf("data folder %s: %w", d.root.Path(""), err)
	}
	return nil
}

// raiseRevision runs before a partition's folder is made. The caller holds d.writeMu.
func (d *Dir) raiseRevision(revision int64) error {
	if revision <= d.identity.owner.Revision {
		return nil
	}
	raised := d.identity
	raised.owner.Revision = revision
	return d.writeIdentity(raised)
}

func (d *Dir) writeIdentity(i identity) error {
	p := properties.NewProperties()
	p.DisableExpansion, p.WriteSeparator = true, "="
	p.MustSet("version", "1") // Kafka's own, which names the broker by node.id
	p.MustSet(directoryKey, i.id.String())
	p.MustSet(formatKey, strconv.Itoa(formatVersion))
	p.MustSet(revisionKey, strconv.FormatInt(i.owner.Revision, 10))
	if i.claimed {
		p.MustSet(storeKey, i.owner.StoreID.String())
		p.MustSet(clusterKey, i.owner.ClusterID)
		p.MustSet(brokerKey, strconv.Itoa(int(i.owner.BrokerID)))
	}
	var text bytes.Buffer
	if _, err := p.Write(&text, properties.UTF8); err != nil {
		return err
	}
	if err := d.root.Replace(identityFile, text.Bytes()); err != nil {
		return err
	}
	d.identity = i
	return nil
}

const waysOn = "Either give Klamm another folder or volume (--data-dir, log.dirs), " +
	"or start Kafka on this one and copy its topics with MirrorMaker 2 (docs/containers.md)"

// readIdentity returns the zero identity for a folder that no broker has used.
func readIdentity(root *disk.Folder) (identity, error) {
	data, err := root.ReadFile(identityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return identity{}, checkUnused(root)
	}
	if err != nil {
		return identity{}, err
	}
	p, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(data)
	if err != nil {
		return identity{}, fmt.Errorf("%s: %w", identityFile, err)
	}
	values := p.Map()
	switch format, ok := values[formatKey]; {
	case !ok:
		return identity{}, fmt.Errorf("Apache Kafka wrote it (its %s has no %s), and Klamm has changed nothing in it. %s", //nolint:staticcheck // a name
			identityFile, formatKey, waysOn)
	case format != strconv.Itoa(formatVersion):
		return identity{}, fmt.Errorf("it has format version %q, and this Klamm knows only %d: use a newer one", format, formatVersion)
	}
	i, err := parseIdentity(values)
	if err != nil {
		return identity{}, fmt.Errorf("%s: %w", identityFile, err)
	}
	return i, nil
}

func parseIdentity(values map[string]string) (i identity, err error) {
	if i.id, err = uuid.Parse(values[directoryKey]); err != nil {
		return i, fmt.Errorf("%s: %w", directoryKey, err)
	}
	if i.owner.Revision, err = strconv.ParseInt(values[revisionKey], 10, 64); err != nil {
		return i, fmt.Errorf("%s: %w", revisionKey, err)
	}
	if i.owner.ClusterID, i.claimed = values[clusterKey]; !i.claimed {
		return i, nil
	}
	if i.owner.StoreID, err = uuid.Parse(values[storeKey]); err != nil {
		return i, fmt.Errorf("%s: %w", storeKey, err)
	}
	broker, err := strconv.ParseInt(values[brokerKey], 10, 32)
	if err != nil {
		return i, fmt.Errorf("%s: %w", brokerKey, err)
	}
	i.owner.BrokerID = int32(broker)
	return i, nil
}

// checkUnused refuses a folder with partitions of unknown origin, which would be deleted as strays.
func checkUnused(root *disk.Folder) error {
	names, err := root.List()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	slices.Sort(names)
	for _, name := range names {
		if _, ok := checkpoint.ParsePartition(name); ok {
			return fmt.Errorf("it holds %q, which is named like a partition, but no %s. %s", name, identityFile, waysOn)
		}
	}
	return err
}
