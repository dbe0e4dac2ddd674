package log

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
	"github.com/klamm/klamm/log/internal/sieve"
)

const lockFile = ".lock"

// DirOptions say where and how to open a data folder. Only Path is required.
type DirOptions struct {
	Path   string
	FS     disk.FS      // nil for the operating system's
	Logger *slog.Logger // nil for none

	CheckpointInterval     time.Duration // log.flush.offset.checkpoint.interval.ms; 0 for a minute
	ProducerExpiry         time.Duration // producer.id.expiration.ms; 0 for a day
	ProducerExpiryInterval time.Duration // producer.id.expiration.check.interval.ms; 0 for ten minutes
	MaxProducers           int64         // klamm.producers.max; 0 for 100,000

	RetentionInterval time.Duration // log.retention.check.interval.ms; 0 for five minutes
	CleanerBackoff    time.Duration // log.cleaner.backoff.ms; 0 for 15 seconds
	CleanerBytes      int64         // log.cleaner.dedupe.buffer.size; 0 for 128 MiB

	maxOpenFiles int // 0 for a quarter of what the process may open
}

// Options say which log to open.
type Options struct {
	Topic     string
	TopicID   uuid.UUID
	Partition int32
	Revision  int64 // of metadata that has the partition; see Owner
	Config    Config

	// Horizon is called by retention and compaction, with none of the log's locks held. Nil means that every record
	// is committed, and that there is no other replica.
	Horizon func() Horizon
	// Failed, if set, is called when the log stops taking appends for a fault. It must not block or call the log.
	Failed func()
}

// Dir is a broker's data folder. It is safe for concurrent use.
type Dir struct {
	root     *disk.Folder
	files    *disk.Cache
	lock     io.Closer
	logger   *slog.Logger
	wasClean bool
	// cleanEpoch is the broker epoch that the folder was closed cleanly in, and brokerEpoch the one to record next.
	cleanEpoch  int64
	brokerEpoch atomic.Int64

	chores      chores
	cleaner     cleaner
	stopTicking func()
	readWarning onceAMinute

	producers       atomic.Int64 // that the logs remember beyond producer.Assured each
	maxProducers    int64
	producerWarning onceAMinute

	tidyMu   sync.Mutex // held by tidy
	writeMu  sync.Mutex // held while changing the files and folders directly in root
	identity identity

	mu        sync.Mutex
	closed    bool
	logs      map[checkpoint.Partition]*Log
	unopened  map[checkpoint.Partition]bool // folders found at the start
	points    recoveryPoints
	deletions deletions
}

// OpenDir makes the folder if need be, and locks it. It refuses, untouched, a folder that another broker has locked,
// that has a newer format, or that Kafka wrote.
func OpenDir(o DirOptions) (_ *Dir, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("data folder %s: %w", o.Path, err)
		}
	}()
	fsys := cmp.Or(o.FS, disk.OS)
	d := &Dir{
		files:    disk.NewCache(fsys, o.maxOpenFiles),
		logger:   cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		logs:     map[checkpoint.Partition]*Log{},
		unopened: map[checkpoint.Partition]bool{},
	}
	d.cleanEpoch = noBrokerEpoch
	d.brokerEpoch.Store(noBrokerEpoch)
	d.cleaner.maxBytes, d.cleaner.turn = cmp.Or(max(o.CleanerBytes, 0), 128<<20), semaphore.NewWeighted(1)
	d.maxProducers = cmp.Or(max(o.MaxProducers, 0), producer.Max)
	d.deletions.condemned = map[checkpoint.Partition]*trash{}
	d.root = d.files.Folder(o.Path)
	found, err := readIdentity(d.root) // before a lock file is made in it
	if err == nil && found == (identity{}) {
		err = disk.MakeAll(fsys, filepath.Clean(o.Path))
	}
	if err != nil {
		return nil, err
	}
	if d.lock, err = fsys.Lock(d.root.Path(lockFile)); errors.Is(err, disk.ErrLocked) {
		return nil, errors.New("another broker is using it")
	} else if err != nil {
		return nil, err
	}
	if err := d.start(); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	d.stopTicking = d.tick(o)
	return d, nil
}

func (d *Dir) start() (err error) {
	if d.identity, err = readIdentity(d.root); err != nil {
		return err
	}
	names, err := d.root.List()
	if err != nil {
		return err
	}
	if err := d.readRecoveryPoints(); err != nil {
		return err
	}
	if d.identity == (identity{}) {
		return d.writeIdentity(identity{id: uuid.New()})
	}
	if err := d.takeCleanFile(); err != nil {
		return err
	}
	// This also settles what a broker that was killed left unsynced, before anything is built on it.
	if err := d.root.Sync(); err != nil {
		return err
	}
	for _, name := range names {
		if p, ok := checkpoint.ParsePartition(name); ok {
			d.unopened[p] = true
		}
	}
	if !d.wasClean && len(d.unopened) > 0 {
		d.logger.Info("the broker was not stopped cleanly; recovering its logs", "logs", len(d.unopened))
	}
	d.resumeDeletions(names)
	return nil
}

func (d *Dir) folderOf(p checkpoint.Partition) *disk.Folder {
	return d.files.Folder(d.root.Path(p.String()))
}

var errDirClosed = errcode.New(kerr.NotLeaderForPartition, "the broker is stopping")

// Open returns a partition's log, recovered if need be. One that has no folder costs no disk call. A log that is
// damaged or cannot be read still opens, and its calls answer KAFKA_STORAGE_ERROR.
func (d *Dir) Open(o Options) (*Log, error) {
	if o.Topic == "" || strings.ContainsAny(o.Topic, "/\\ \n") || o.Partition < 0 {
		return nil, fmt.Errorf("topic %q and partition %d cannot name a folder", o.Topic, o.Partition)
	}
	l := &Log{
		dir: d, name: checkpoint.Partition{Topic: o.Topic, Index: o.Partition},
		topicID: o.TopicID, revision: o.Revision, config: o.Config, horizon: o.Horizon, failed: o.Failed, compaction: sieve.Untouched,
	}
	if l.horizon == nil {
		l.horizon = func() Horizon { return Horizon{Committed: math.MaxInt64, CompactedEverywhere: math.MaxInt64} }
	}
	if l.failed == nil {
		l.failed = func() {}
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	hasFolder, recoveryPoint, err := d.register(l)
	if err != nil {
		return nil, err
	}

	folder := d.folderOf(l.name)
	var found *contents
	switch {
	case hasFolder:
		found, err = l.load(folder, recoveryPoint)
	case recoveryPoint > 0:
		err = &segment.Damage{File: folder.Path(""), Cause: fmt.Sprintf("the folder is missing, and was synced up to offset %d", recoveryPoint)}
	}
	if err == nil && found != nil {
		err = l.recover(found, recoveryPoint)
	}
	switch {
	case errors.Is(err, errOtherFolder):
		d.logger.Warn("deleting a folder", "folder", folder.Path(""), "cause", err)
		d.mu.Lock()
		d.condemn(l.name, &trash{folder: folder, unused: true})
		d.mu.Unlock()
	case err != nil:
		if hasFolder && l.home == nil && !errors.Is(err, errNoLog) {
			l.moveInto(folder) // for Delete to find
		}
		l.end = max(l.recoveryPoint, recoveryPoint)
		_ = l.goOffline(err)
	case hasFolder:
		d.setRecoveryPoint(l.name, l.recoveryPoint)
	}
	return l, nil
}

func (d *Dir) register(l *Log) (hasFolder bool, recoveryPoint int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return false, 0, errDirClosed
	}
	if d.logs[l.name] != nil {
		return false, 0, fmt.Errorf("log %s is already open", l.name)
	}
	d.logs[l.name], hasFolder = l, d.unopened[l.name]
	delete(d.unopened, l.name)
	return hasFolder, d.points.offsets[l.name], nil
}

// isOpen is false for a log that was deleted or set aside, and with an error once the folder is closed.
func (d *Dir) isOpen(l *Log) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return false, errDirClosed
	}
	return d.logs[l.name] == l, nil
}

// Space describes the file system of a data folder, in bytes.
type Space struct {
	Path          string // of the folder, absolute
	Total, Usable int64
}

// Space asks the file system how full it is.
func (d *Dir) Space() (Space, error) {
	path, err := filepath.Abs(d.root.Path(""))
	if err != nil {
		return Space{}, err
	}
	total, usable, err := d.root.Space()
	return Space{Path: path, Total: total, Usable: usable}, err
}

func (d *Dir) openLogs() []*Log {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.logs))
}
