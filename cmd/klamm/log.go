package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/logfiles"
	"github.com/klamm/klamm/internal/plain"
)

func logCommand() *cobra.Command {
	return withJSON(family("log", "Show and check a data folder's files, with no broker", logDump(), logVerify()))
}

func logVerify() *cobra.Command {
	return &cobra.Command{
		Use: "verify PATH", Short: "Check every batch, record and index in a data folder, a partition or a segment",
		Example: "  klamm log verify klamm-data", Args: takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			v, err := logfiles.Verify(args[0])
			if err != nil {
				return err
			}
			var table plain.Table
			for _, damage := range v.Damage {
				table.Add(damage)
			}
			table.Add(fmt.Sprintf("%d segments, %d batches, %d records, %d faults", v.Segments, v.Batches, v.Records, len(v.Damage)))
			if err := show(cmd, v, table); err != nil || len(v.Damage) == 0 {
				return err
			}
			return fmt.Errorf("%s is damaged, or a broker is writing to it. docs/storage.md says what a broker mends by itself", args[0])
		},
	}
}

func logDump() *cobra.Command {
	var records bool
	cmd := &cobra.Command{
		Use: "dump PATH", Short: "Show the batches of a partition or a segment", Args: takes(cobra.ExactArgs(1)),
		Example: "  klamm log dump klamm-data/orders-0 --records",
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := logfiles.Segments(args[0])
			for i := 0; i < len(files) && err == nil; i++ {
				err = dumpSegment(cmd, files[i], records)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&records, "records", false, "show each record's key and value too")
	return cmd
}

type dumpedBatch struct {
	File          string         `json:"file"`
	Position      int64          `json:"position"`
	Bytes         int            `json:"bytes"`
	BaseOffset    int64          `json:"base_offset"`
	LastOffset    int64          `json:"last_offset"`
	Count         int32          `json:"count"`
	LeaderEpoch   int32          `json:"leader_epoch"`
	Codec         string         `json:"codec"`
	ProducerID    int64          `json:"producer_id"`
	ProducerEpoch int16          `json:"producer_epoch"`
	Sequence      int32          `json:"sequence"`
	Kind          string         `json:"kind"`
	Records       []dumpedRecord `json:"records,omitempty"`
}

type dumpedRecord struct {
	Offset    int64 `json:"offset"`
	Timestamp int64 `json:"timestamp"`
	Key       any   `json:"key"`
	Value     any   `json:"value"`
}

// A log may be larger than memory, so its columns have fixed widths.
const batchRow = "%10v  %8v  %-21v  %7v  %5v  %-6v  %8v  %8v  %v\n"

func dumpSegment(cmd *cobra.Command, file string, records bool) (err error) {
	asJSON := wantsJSON(cmd)
	text := func(format string, args ...any) {
		if !asJSON && err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), format, args...)
		}
	}
	text("%s\n"+batchRow, plain.Text(file), "POSITION", "BYTES", "OFFSETS", "RECORDS", "EPOCH", "CODEC", "PRODUCER", "SEQUENCE", "KIND")
	for s, readErr := range logfiles.Batches(file) {
		if readErr != nil || err != nil || cmd.Context().Err() != nil {
			return cmp.Or(readErr, err, cmd.Context().Err())
		}
		b := dumpedBatch{
			file, s.Position, s.Size(), s.BaseOffset(), s.LastOffset(), s.RecordCount(), s.LeaderEpoch(), s.Codec().String(),
			s.ProducerID(), s.ProducerEpoch(), s.BaseSequence(), kindOf(s.Batch), nil,
		}
		text(batchRow, b.Position, b.Bytes, fmt.Sprint(b.BaseOffset, "-", b.LastOffset), b.Count, b.LeaderEpoch, b.Codec, b.ProducerID, b.Sequence, b.Kind)
		if records && s.ValidCRC() && !s.Control() {
			walkErr := s.Walk(func(r batch.Record) bool {
				if asJSON {
					b.Records = append(b.Records, dumpedRecord{r.Offset, r.Timestamp, jsonBytes(r.Key), jsonBytes(r.Value)})
				} else {
					text("%22s%d %s key=%s value=%s\n", "", r.Offset, time.UnixMilli(r.Timestamp).UTC().Format(millisecondTime), quoted(r.Key), quoted(r.Value))
				}
				return err == nil
			})
			if walkErr != nil {
				return logfiles.Damage{File: file, Position: s.Position, Problem: walkErr.Error()}
			}
		}
		if asJSON {
			err = printJSON(cmd, b)
		}
	}
	return err
}

func kindOf(b batch.Batch) string {
	if !b.ValidCRC() {
		return "damaged"
	}
	switch marker, isMarker := b.Marker(); {
	case isMarker && marker.Commit:
		return "commit"
	case isMarker:
		return "abort"
	case b.Control():
		return "control"
	case b.Transactional():
		return "transactional"
	}
	return "plain"
}
