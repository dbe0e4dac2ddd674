package log

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/log/internal/checkpoint"
	"github.com/klamm/klamm/log/internal/epoch"
	"github.com/klamm/klamm/log/internal/manifest"
	"github.com/klamm/klamm/log/internal/producer"
	"github.com/klamm/klamm/log/internal/segment"
)

var (
	errOtherFolder = errors.New("the folder is not this log's") // but some log's, and may be deleted
	errNoLog       = errors.New("it holds files, and none of a log")
)

// contents is what a partition's folder holds, apart from batches and indexes. A small file that is missing or
// garbled is left at its zero value.
type contents struct {
	folder *disk.Folder
	names  []string
	bases  []int64         // of the .log files, in order
	sizes  map[int64]int64 // of the same

	manifest  manifest.Manifest
	epochs    epoch.History
	producers []producer.State
	start     int64 // from the start file

	hasManifest, hasTopicID, hasEpochs, hasProducers bool
}

// load reads and checks the small files of the log's folder, given its entry in the recovery points. It writes only
// to finish a swap.
func (l *Log) load(folder *disk.Folder, recoveryPoint int64) (*contents, error) {
	c := &contents{folder: folder, sizes: map[int64]int64{}}
	var err error
	if c.names, err = listLogFiles(folder); err != nil {
		return nil, err
	}
	if c.manifest, c.hasManifest, err = readSmall(l, c, manifest.FileName, manifest.Decode); err != nil {
		return nil, err
	}
	topicID, known, err := readSmall(l, c, checkpoint.TopicIDFile, checkpoint.DecodeTopicID)
	if err != nil {
		return nil, err
	}
	c.hasTopicID = known && topicID == l.topicID
	if c.hasManifest {
		topicID, known = c.manifest.TopicID, true // it has a CRC, and a folder is deleted on this id's word
	}
	if c.epochs, c.hasEpochs, err = readSmall(l, c, epoch.FileName, epoch.Decode); err != nil {
		return nil, err
	}
	everSynced := recoveryPoint > 0 || slices.Contains(c.names, manifest.FileName)
	switch {
	case known && topicID != l.topicID:
		return nil, fmt.Errorf("%w: it belongs to an earlier topic of the same name, with id %s", errOtherFolder, topicID)
	case !known && !everSynced:
		return nil, fmt.Errorf("%w: it was half made when the broker stopped", errOtherFolder)
	case !known:
		return nil, &segment.Damage{File: folder.Path(checkpoint.TopicIDFile), Cause: "nothing says which topic the folder belongs to"}
	}
	if c.start, _, err = readSmall(l, c, checkpoint.StartFile, checkpoint.DecodeStart); err != nil {
		return nil, err
	}
	if err := c.finishSwap(); err != nil {
		return nil, err
	}
	if err := c.measureSegments(); err != nil {
		return nil, err
	}
	if covered, err := c.epochsCoverFirstBatch(); err != nil {
		return nil, err
	} else if !covered {
		c.epochs, c.hasEpochs = epoch.History{}, false
	}
	return c, l.loadProducers(c)
}

var logFileName = regexp.MustCompile(`^([0-9]{20}\.|partition\.metadata|leader-epoch-checkpoint|klamm\.)`)

// listLogFiles refuses a folder of somebody else's, which must never be deleted.
func listLogFiles(folder *disk.Folder) ([]string, error) {
	names, err := folder.List()
	if err == nil && len(names) > 0 && !slices.ContainsFunc(names, logFileName.MatchString) {
		err = fmt.Errorf("%s: %w", folder.Path(""), errNoLog)
	}
	return names, err
}

// readSmall decodes one of the folder's small files. One that is missing or garbled is not ok, and no error.
func readSmall[T any](l *Log, c *contents, name string, decode func([]byte) (T, error)) (_ T, ok bool, _ error) {
	var none T
	if !slices.Contains(c.names, name) {
		return none, false, nil
	}
	data, err := c.folder.ReadFile(name)
	if err != nil {
		return none, false, err
	}
	value, err := decode(data)
	if err != nil {
		l.dir.logger.Warn("a file is garbled and is ignored", "file", c.folder.Path(name), "cause", err)
		return none, false, nil
	}
	return value, true, nil
}

// measureSegments finds the .log files, and checks them against the manifest.
func (c *contents) measureSegments() (err error) {
	for _, name := range c.names {
		if base, ok := segment.ParseName(name, segment.LogSuffix); ok && !c.superseded(base) {
			c.bases = append(c.bases, base)
			if c.sizes[base], err = c.folder.Size(name); err != nil {
				return err
			}
		}
	}
	slices.Sort(c.bases)
	for i, want := range c.manifest.Segments {
		damage := &segment.Damage{Offset: want.Base}
		switch size, found := c.sizes[want.Base]; {
		case !found:
			damage.Cause = fs.ErrNotExist.Error()
		case size < want.Size || size > want.Size && i < len(c.manifest.Segments)-1:
			damage.Position = min(size, want.Size)
			damage.Cause = fmt.Sprintf("it has %d bytes, and had %d when it was synced", size, want.Size)
		default:
			continue
		}
		damage.File = c.logPath(want.Base)
		return damage
	}
	return nil
}

// epochsCoverFirstBatch finds the one mistake in that file which reads would not, as they accept an unknown epoch.
func (c *contents) epochsCoverFirstBatch() (bool, error) {
	i := slices.IndexFunc(c.manifest.Segments, func(s segment.Summary) bool { return s.Size > 0 })
	if i < 0 {
		return c.hasManifest || c.epochs.Latest() != epoch.Unknown, nil
	}
	base := c.manifest.Segments[i].Base
	if c.epochs.At(base) != epoch.Unknown {
		return true, nil
	}
	header := make(batch.Batch, batch.HeaderSize) // a follower of a compacted log may begin with a gap
	err := c.folder.With(segment.FileName(base, segment.LogSuffix), os.O_RDONLY, func(file disk.File) error {
		_, err := file.ReadAt(header, 0)
		return err
	})
	return c.epochs.At(header.BaseOffset()) != epoch.Unknown, err
}

// superseded reports whether the manifest has done away with a segment.
func (c *contents) superseded(base int64) bool {
	i, listed := slices.BinarySearchFunc(c.manifest.Segments, base, func(s segment.Summary, base int64) int { return cmp.Compare(s.Base, base) })
	return !listed && i < len(c.manifest.Segments)
}

func (c *contents) logPath(base int64) string {
	return c.folder.Path(segment.FileName(base, segment.LogSuffix))
}

func (l *Log) loadProducers(c *contents) (err error) {
	if len(c.manifest.Producers) == 0 {
		c.hasProducers = c.hasManifest
		return nil
	}
	states, ok, err := readSmall(l, c, snapshotName(c.manifest.End()), producer.DecodeSnapshot)
	if !ok {
		return err
	}
	byID := make(map[int64]producer.State, len(states))
	for _, state := range states {
		byID[state.ID] = state
	}
	// A crash may leave a later snapshot of the same offset, which lacks only producers that have expired.
	for _, notes := range c.manifest.Producers {
		if state, ok := byID[notes.ID]; ok {
			state.Notes = notes
			c.producers = append(c.producers, state)
		}
	}
	c.hasProducers = true
	return nil
}
