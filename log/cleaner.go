package log

import "sync/atomic"

// CleanerStats counts what retention and compaction have done in a data folder since it was opened.
type CleanerStats struct {
	SegmentsDeleted         int64 // by retention and DeleteBefore
	Compactions             int64 // passes over a log
	BytesRead, BytesWritten int64 // by compaction
	Errors                  int64
}

type cleaner struct {
	segmentsDeleted, compactions, bytesRead, bytesWritten, errors atomic.Int64
}

// CleanerStats returns the counts so far.
func (d *Dir) CleanerStats() CleanerStats {
	c := &d.cleaner
	return CleanerStats{
		SegmentsDeleted: c.segmentsDeleted.Load(), Compactions: c.compactions.Load(),
		BytesRead: c.bytesRead.Load(), BytesWritten: c.bytesWritten.Load(), Errors: c.errors.Load(),
	}
}
