package logfiles

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// maxDamage bounds what is reported of one file.
const maxDamage = 100

// Verdict is what Verify found.
type Verdict struct {
	Segments int      `json:"segments"`
	Batches  int64    `json:"batches"`
	Records  int64    `json:"records"`
	Damage   []Damage `json:"damage"`
}

// Verify checks every batch, record and index at or below a path.
func Verify(path string) (Verdict, error) {
	files, err := Segments(path)
	v := Verdict{Segments: len(files), Damage: []Damage{}}
	var next int64
	for i := 0; i < len(files) && err == nil; i++ {
		if i > 0 && filepath.Dir(files[i]) != filepath.Dir(files[i-1]) {
			next = 0
		}
		c := check{Verdict: &v, file: files[i], next: next}
		err = c.segment()
		next = c.next
	}
	return v, err
}

// check is that of one segment.
type check struct {
	*Verdict
	file       string
	base, next int64
	found      int
}

func (c *check) report(file string, position int64, format string, args ...any) {
	if c.found++; c.found <= maxDamage {
		c.Damage = append(c.Damage, Damage{file, position, fmt.Sprintf(format, args...)})
	}
}

func (c *check) segment() (err error) {
	if c.base, err = strconv.ParseInt(strings.TrimSuffix(filepath.Base(c.file), ".log"), 10, 64); err != nil {
		return fmt.Errorf("%s: %w", c.file, err)
	}
	c.next = max(c.next, c.base)
	index, entries, err := c.index(".index", 8)
	if err != nil {
		return err
	}
	at := 0
	for s, err := range Batches(c.file) {
		if damage, ok := errors.AsType[Damage](err); ok {
			c.report(c.file, damage.Position, "%s", damage.Problem)
			return nil // the indexes cannot be judged without the rest
		} else if err != nil {
			return err
		}
		c.batch(s)
		for ; at < len(entries) && int64(binary.BigEndian.Uint32(entries[at][4:])) < s.Position+int64(len(s.Batch)); at++ {
			offset, position := c.base+int64(binary.BigEndian.Uint32(entries[at])), int64(binary.BigEndian.Uint32(entries[at][4:]))
			if position != s.Position || offset < s.BaseOffset() {
				c.report(index, int64(at)*8, "offset %d is not found from byte %d of the segment", offset, position)
			}
		}
	}
	if at < len(entries) {
		c.report(index, int64(at)*8, "an entry points beyond the end of the segment")
	}
	return c.timeIndex()
}

func (c *check) batch(s Stored) {
	c.Batches++
	if !s.ValidCRC() {
		c.report(c.file, s.Position, "the batch at offset %d does not match its CRC", s.BaseOffset())
		return
	}
	if s.BaseOffset() < c.next {
		c.report(c.file, s.Position, "a batch begins at offset %d, where the log is at %d", s.BaseOffset(), c.next)
	}
	c.next = s.LastOffset() + 1
	if s.RecordCount() < 0 {
		c.report(c.file, s.Position, "the batch at offset %d claims %d records", s.BaseOffset(), s.RecordCount())
	}
	if err := s.WalkTimes(func(int64, int64) bool { c.Records++; return true }); err != nil {
		c.report(c.file, s.Position, "the batch at offset %d: %v", s.BaseOffset(), err)
	}
}

func (c *check) timeIndex() error {
	index, entries, err := c.index(".timeindex", 12)
	latest := int64(-1)
	for i, entry := range entries {
		timestamp, offset := int64(binary.BigEndian.Uint64(entry)), c.base+int64(binary.BigEndian.Uint32(entry[8:]))
		if timestamp < latest || offset >= c.next {
			c.report(index, int64(i)*12, "the entry for time %d and offset %d is out of order, or beyond the segment", timestamp, offset)
		}
		latest = timestamp
	}
	return err
}

// index returns the entries of an index. A broker makes one that is missing, and Kafka pads that of an open segment.
func (c *check) index(suffix string, entryBytes int) (path string, entries [][]byte, err error) {
	path = strings.TrimSuffix(c.file, ".log") + suffix
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil, nil
	}
	whole := len(data) - len(data)%entryBytes
	if whole < len(data) {
		c.report(path, int64(whole), "the file ends within an entry")
	}
	for padding := make([]byte, entryBytes); whole > 0 && slices.Equal(data[whole-entryBytes:whole], padding); {
		whole -= entryBytes
	}
	return path, slices.Collect(slices.Chunk(data[:whole], entryBytes)), err
}
