// Package logfiles reads the files of a log with no broker, to show and to check them. It writes nothing, and reads
// Kafka's folders too.
package logfiles

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/klamm/klamm/internal/batch"
)

var (
	segmentName = regexp.MustCompile(`^\d{20}\.log$`)
	leftOver    = regexp.MustCompile(`-(delete|stray)$`)
)

// Segments returns the .log files at or below a path, each partition's in order.
func Segments(path string) (files []string, err error) {
	err = filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case file != path && entry.IsDir() && leftOver.MatchString(file):
			return fs.SkipDir
		case segmentName.MatchString(entry.Name()):
			files = append(files, file)
		}
		return err
	})
	if err == nil && files == nil {
		err = fmt.Errorf("%s has no segment: name a data folder, a partition's folder, or a file such as 00000000000000000000.log", path)
	}
	return files, err
}

// Damage is a fault at a place in a file.
type Damage struct {
	File     string `json:"file"`
	Position int64  `json:"position"`
	Problem  string `json:"problem"`
}

func (d Damage) Error() string { return fmt.Sprintf("%s, byte %d: %s", d.File, d.Position, d.Problem) }

// Stored is a batch in a segment. Its bytes are valid until the next is read.
type Stored struct {
	batch.Batch
	Position int64
}

// Batches yields a segment's batches, whatever their CRCs. It ends with an error where it cannot tell the next one.
func Batches(path string) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		if err := read(path, func(s Stored) bool { return yield(s, nil) }); err != nil {
			yield(Stored{}, err)
		}
	}
}

func read(path string, visit func(Stored) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(file, 256<<10)
	for s := (Stored{}); s.Position < info.Size(); s.Position += int64(len(s.Batch)) {
		header, err := in.Peek(batch.HeaderSize)
		if errors.Is(err, io.EOF) {
			return Damage{path, s.Position, "the file ends within a batch's header"}
		} else if err != nil {
			return err
		}
		size, left := batch.Batch(header).Size(), info.Size()-s.Position
		switch magic := batch.Batch(header).Magic(); {
		case magic != 2 || size < batch.HeaderSize:
			return Damage{path, s.Position, fmt.Sprintf("no batch begins here: the header has the format %d and the size %d", magic, size)}
		case int64(size) > left:
			return Damage{path, s.Position, fmt.Sprintf("a batch declares %d bytes, and the file has %d left", size, left)}
		}
		s.Batch = slices.Grow(s.Batch[:0], size)[:size]
		if _, err := io.ReadFull(in, s.Batch); err != nil || !visit(s) {
			return err
		}
	}
	return nil
}
