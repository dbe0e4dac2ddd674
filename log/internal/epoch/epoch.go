// Package epoch records the offset at which each leader epoch of a log began. It does no I/O and no locking.
package epoch

import (
	"errors"
	"fmt"
	"sort"

	"github.com/klamm/klamm/log/internal/checkpoint"
)

// FileName is the file that holds a History: a checkpoint with lines "<epoch> <start offset>".
const FileName = "leader-epoch-checkpoint"

// Unknown stands for an epoch or an offset that the history does not have.
const Unknown = -1

type entry struct {
	epoch int32
	start int64
}

// History lists epochs and their starts, both strictly rising. The zero value is empty.
type History struct {
	entries []entry

	// Unsaved is set by every change, for the owner to clear.
	Unsaved bool
}

// Latest returns the newest epoch.
func (h *History) Latest() int32 {
	if len(h.entries) == 0 {
		return Unknown
	}
	return h.entries[len(h.entries)-1].epoch
}

// Begin starts an epoch at the log's end, unless it is not the newest. It replaces one that wrote nothing.
func (h *History) Begin(epoch int32, end int64) {
	if epoch <= h.Latest() {
		return
	}
	h.DropFrom(end)
	h.entries, h.Unsaved = append(h.entries, entry{epoch, end}), true
}

// DropFrom forgets the epochs that begin at or after offset.
func (h *History) DropFrom(offset int64) {
	if n := h.startedBy(offset - 1); n < len(h.entries) {
		h.entries, h.Unsaved = h.entries[:n], true
	}
}

// DropBefore forgets the epochs that end at or before offset. The file may keep them.
func (h *History) DropBefore(offset int64) { h.entries = h.entries[max(h.startedBy(offset)-1, 0):] }

func (h *History) startedBy(offset int64) int {
	if n := len(h.entries); n > 0 && h.entries[n-1].start <= offset { // as for every append
		return n
	}
	return sort.Search(len(h.entries), func(i int) bool { return h.entries[i].start > offset })
}

// At returns the epoch that offset belongs to.
func (h *History) At(offset int64) int32 {
	n := h.startedBy(offset)
	if n == 0 {
		return Unknown
	}
	return h.entries[n-1].epoch
}

// StartAt returns the start of the epoch that offset belongs to, or 0 if that is not known.
func (h *History) StartAt(offset int64) int64 {
	n := h.startedBy(offset)
	if n == 0 {
		return 0
	}
	return h.entries[n-1].start
}

// EndOf returns the newest epoch that is not above the given one, and the offset where it ends. An epoch older than
// all is returned as it is, and ends where the history begins. One newer than all is Unknown.
func (h *History) EndOf(epoch int32, logEnd int64) (int32, int64) {
	n := sort.Search(len(h.entries), func(i int) bool { return h.entries[i].epoch > epoch })
	switch {
	case epoch == Unknown:
		return Unknown, Unknown
	case epoch == h.Latest():
		return epoch, logEnd
	case n == len(h.entries):
		return Unknown, Unknown
	case n == 0:
		return epoch, h.entries[0].start
	default:
		return h.entries[n-1].epoch, h.entries[n].start
	}
}

// Encode returns the content of the file.
func (h *History) Encode() []byte {
	lines := make([]string, len(h.entries))
	for i, e := range h.entries {
		lines[i] = fmt.Sprintf("%d %d", e.epoch, e.start)
	}
	return checkpoint.EncodeLines(lines)
}

// Decode undoes Encode.
func Decode(data []byte) (History, error) {
	var h History
	last := entry{Unknown, Unknown}
	err := checkpoint.DecodeLines(data, func(line string) error {
		var e entry
		if _, err := fmt.Sscanf(line, "%d %d\n", &e.epoch, &e.start); err != nil {
			return err
		}
		if e.epoch <= last.epoch || e.start <= last.start {
			return errors.New("epochs and offsets must rise")
		}
		h.entries, last = append(h.entries, e), e
		return nil
	})
	return h, err
}
