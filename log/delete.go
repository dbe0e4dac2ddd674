package log

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/disk"
	"github.com/klamm/klamm/internal/errcode"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
)

const maxFileName = 255

var trashName = regexp.MustCompile(`-[0-9]+\.[0-9a-f]{32}-delete$`)

// deletions are the folders on their way out. Each loses its recovery point, is then renamed so that its name is free
// for a new topic, and is removed once its last reader has gone. A crash before the rename leaves a stray.
type deletions struct {
	condemned map[checkpoint.Partition]*trash // still under their own names
	renamed   []*trash
	scheduled bool
}

type trash struct {
	folder *disk.Folder
	unused bool
}

// Delete closes a log and has its folder removed in the background. Ranges of it stay readable. Its name can be
// opened again at once.
func (d *Dir) Delete(l *Log) error {
	if open, err := d.isOpen(l); !open {
		return err
	}
	t := new(trash)
	l.shut(errcode.New(kerr.UnknownTopicOrPartition, "%s was deleted", l.name), func() { d.markUnused(t) })

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.logs[l.name] == l {
		delete(d.logs, l.name)
		if l.home != nil {
			t.folder = l.home.Folder
		}
		d.condemn(l.name, t)
	}
	return nil
}

// DeleteStrays deletes the partitions that nobody has opened, whose topics were deleted while the broker was away.
func (d *Dir) DeleteStrays() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errDirClosed
	}
	for name := range d.unopened {
		folder := d.folderOf(name)
		if _, err := listLogFiles(folder); err != nil {
			d.logger.Warn("something that is named like a partition is left alone", "path", folder.Path(""), "cause", err)
			if errors.Is(err, errNoLog) {
				delete(d.unopened, name)
			}
			continue
		}
		d.logger.Warn("deleting a partition that the metadata no longer has", "folder", folder.Path(""))
		delete(d.unopened, name)
		d.condemn(name, &trash{folder: folder, unused: true})
	}
	for name := range d.points.offsets {
		if d.logs[name] == nil && !d.unopened[name] {
			d.condemn(name, new(trash))
		}
	}
	return nil
}

// condemn starts a deletion, which may have no folder. The caller holds d.mu.
func (d *Dir) condemn(name checkpoint.Partition, t *trash) {
	d.points.remove(name)
	if t.folder != nil {
		d.deletions.condemned[name] = t
	}
	d.scheduleTidy()
}

func (d *Dir) markUnused(t *trash) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t.unused = true
	if t.folder != nil {
		d.scheduleTidy()
	}
}

// resumeDeletions picks up the folders that the previous broker renamed and did not remove.
func (d *Dir) resumeDeletions(names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range names {
		if trashName.MatchString(name) {
			d.deletions.renamed = append(d.deletions.renamed, &trash{folder: d.files.Folder(d.root.Path(name)), unused: true})
			d.scheduleTidy()
		}
	}
}

// scheduleTidy lets many deletions share one write of the recovery points. The caller holds d.mu.
func (d *Dir) scheduleTidy() {
	if !d.deletions.scheduled {
		d.deletions.scheduled = true
		d.chores.add(d.tidyOrWarn)
	}
}

func (d *Dir) tidyOrWarn() {
	if err := d.tidy(); err != nil {
		d.logger.Error("the data folder could not be brought up to date; will try again", "error", err)
	}
}

// tidy writes the recovery points and takes every deletion as far as it can go.
func (d *Dir) tidy() error {
	d.tidyMu.Lock()
	defer d.tidyMu.Unlock()
	d.mu.Lock()
	d.deletions.scheduled = false
	condemned := slices.Collect(maps.Keys(d.deletions.condemned))
	d.mu.Unlock()

	d.writeMu.Lock()
	err := d.writeRecoveryPoints(false)
	d.writeMu.Unlock()
	if err != nil && !errors.Is(err, syscall.ENOSPC) { // deleting a topic is the cure for a full disk
		return err
	}
	var errs []error
	for _, name := range condemned {
		d.writeMu.Lock()
		errs = append(errs, d.renameCondemned(name))
		d.writeMu.Unlock()
	}
	errs = append(errs, d.emptyTrash())
	if err != nil {
		d.writeMu.Lock()
		defer d.writeMu.Unlock()
		errs = append(errs, d.writeRecoveryPoints(false))
	}
	return errors.Join(errs...)
}

// clearWayFor runs before a log's folder is made.
func (d *Dir) clearWayFor(l *Log) error {
	d.writeMu.Lock()
	defer d.writeMu.Unlock()
	if err := d.raiseRevision(l.revision); err != nil {
		return err
	}
	if err := d.writeRecoveryPoints(true); err != nil {
		return err
	}
	return d.renameCondemned(l.name)
}

// renameCondemned frees a name, if a condemned folder has it. The caller holds d.writeMu.
func (d *Dir) renameCondemned(name checkpoint.Partition) error {
	d.mu.Lock()
	t := d.deletions.condemned[name]
	d.mu.Unlock()
	if t == nil {
		return nil
	}
	err := t.folder.Move(d.pathAside(name, "delete"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.deletions.condemned, name)
	if err == nil {
		d.deletions.renamed = append(d.deletions.renamed, t)
	}
	return nil
}

// pathAside returns a new path for a partition's folder, which no log can have.
func (d *Dir) pathAside(name checkpoint.Partition, why string) string {
	suffix := fmt.Sprintf("-%d.%x-%s", name.Index, [16]byte(uuid.New()), why)
	return d.root.Path(name.Topic[:min(len(name.Topic), maxFileName-len(suffix))] + suffix)
}

// emptyTrash removes the renamed folders that have no readers. The caller holds d.tidyMu.
func (d *Dir) emptyTrash() error {
	d.mu.Lock()
	due := slices.DeleteFunc(slices.Clone(d.deletions.renamed), func(t *trash) bool { return !t.unused })
	d.mu.Unlock()
	if len(due) == 0 {
		return nil
	}
	// Or a power cut could bring a folder back under its old name, half empty.
	if err := d.root.Sync(); err != nil {
		return err
	}
	var errs []error
	removed := map[*trash]bool{}
	for _, t := range due {
		err := t.folder.Remove("")
		errs, removed[t] = append(errs, err), err == nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.deletions.renamed = slices.DeleteFunc(d.deletions.renamed, func(t *trash) bool { return removed[t] })
	return errors.Join(errs...)
}
