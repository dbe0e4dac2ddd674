package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/batch"
	"github.com/klamm/klamm/internal/local"
	"github.com/klamm/klamm/replica"
)

const (
	maxRecords = 100
	// A record's key and value are each cut at maxShownBytes, and its headers' at maxHeaderBytes.
	maxShownBytes, maxHeaders, maxHeaderBytes = 16 << 10, 16, 256
	readBytes                                 = 64 << 10
)

type recordView struct {
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp int64        `json:"timestamp"`
	Key       *content     `json:"key"`
	Value     *content     `json:"value"`
	Headers   []headerView `json:"headers"`
	// Transaction is "record" for one that is part of a transaction, and "commit" or "abort" for its marker.
	Transaction string `json:"transaction,omitempty"`
}

type headerView struct {
	Key   string   `json:"key"`
	Value *content `json:"value"`
}

// content is bytes: as text if they are UTF-8, and else as base64. Size is that before any cut.
type content struct {
	Text   *string `json:"text,omitempty"`
	Base64 []byte  `json:"base64,omitempty"`
	Size   int     `json:"size"`
	Cut    bool    `json:"cut,omitempty"`
}

func contentOf(b []byte, most int) *content {
	if b == nil {
		return nil
	}
	c, shown := &content{Size: len(b), Cut: len(b) > most}, b[:min(len(b), most)]
	if utf8.Valid(b) {
		c.Text = new(strings.ToValidUTF8(string(shown), "")) // the cut may split a character
	} else {
		c.Base64 = bytes.Clone(shown)
	}
	return c
}

func viewOf(partition int32, b batch.Batch, r batch.Record) recordView {
	v := recordView{Partition: partition, Offset: r.Offset, Timestamp: r.Timestamp, Headers: []headerView{}}
	if marker, ok := b.Marker(); ok {
		if v.Transaction = "abort"; marker.Commit {
			v.Transaction = "commit"
		}
		return v
	} else if b.Transactional() {
		v.Transaction = "record"
	}
	v.Key, v.Value = contentOf(r.Key, maxShownBytes), contentOf(r.Value, maxShownBytes)
	for h := range r.Headers {
		if v.Headers = append(v.Headers, headerView{string(h.Key[:min(len(h.Key), maxHeaderBytes)]), contentOf(h.Value, maxHeaderBytes)}); len(v.Headers) == maxHeaders {
			break
		}
	}
	return v
}

type recordsView struct {
	Records []recordView `json:"records"`
	// Next is a value for from that goes on after these.
	Next string `json:"next"`
	// Elsewhere counts the partitions that were left out, because no replica in this process can serve them now.
	Elsewhere int `json:"elsewhere"`
}

// readRecords merges the partitions by time. From "end" it keeps the newest, and else the oldest.
func readRecords(r *http.Request, brokers local.Brokers) (any, error) {
	t, err := topicOf(r, brokers)
	if err != nil {
		return nil, err
	}
	limit, limitErr := number(r, "limit", 50, maxRecords)
	only, partitionErr := number(r, "partition", -1, int(t.PartitionCount())-1)
	from, err := parseFrom(r.URL.Query().Get("from"))
	if err = cmp.Or(limitErr, partitionErr, err); err != nil {
		return nil, err
	}
	v, next := recordsView{Records: []recordView{}}, make([]int64, t.PartitionCount())
	for index := range t.PartitionCount() {
		p, stats := brokers.Replica(t.Name, index)
		if only >= 0 && int(index) != only {
			continue
		}
		var read []recordView
		if p == nil {
			err = kerr.NotLeaderForPartition
		} else if next[index], err = from.offset(p, stats, limit); err == nil {
			read, err = readFrom(r.Context(), p, index, next[index], limit)
		}
		if errors.Is(err, kerr.NotLeaderForPartition) { // no replica, or a follower that is out of sync or was asked for a time
			next[index] = from.offsets[index]
			v.Elsewhere++
			continue
		} else if err != nil {
			return nil, fmt.Errorf("partition %d: %w", index, err)
		}
		if v.Records = mergeByTime(v.Records, read); from.newest {
			v.Records, next[index] = v.Records[max(len(v.Records)-limit, 0):], stats.HighWatermark
		} else {
			v.Records = v.Records[:min(len(v.Records), limit)]
		}
	}
	for _, record := range v.Records {
		next[record.Partition] = max(next[record.Partition], record.Offset+1)
	}
	v.Next = "at"
	for index, offset := range next {
		if offset > 0 {
			v.Next += fmt.Sprintf(",%d:%d", index, offset)
		}
	}
	return v, nil
}

// position is where to read from: the newest records, a time, or in each partition an offset.
type position struct {
	newest   bool
	time     time.Time
	anywhere int64
	offsets  map[int32]int64
}

func parseFrom(text string) (p position, err error) {
	switch list, isNext := strings.CutPrefix(text, "at"); {
	case text == "" || text == "end":
		p.newest = true
	case text == "start":
	case isNext:
		p.offsets = map[int32]int64{}
		for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
			var index int32
			var offset int64
			_, itemErr := fmt.Sscanf(item, "%d:%d", &index, &offset)
			p.offsets[index], err = offset, cmp.Or(err, itemErr)
		}
	default:
		if p.anywhere, err = strconv.ParseInt(text, 10, 64); err != nil {
			p.time, err = time.Parse(time.RFC3339, text)
		}
	}
	if err != nil {
		return p, fmt.Errorf("from is start, end, an offset, a time such as 2026-01-31T12:00:00Z, or the next of an answer; not %.100q", text)
	}
	return p, nil
}

func (from position) offset(p *replica.Partition, s replica.Stats, limit int) (int64, error) {
	offset := max(from.anywhere, from.offsets[s.Partition])
	if from.newest {
		offset = s.HighWatermark - int64(limit)
	} else if !from.time.IsZero() {
		found, err := p.ListOffset(replica.OffsetQuery{Timestamp: max(from.time.UnixMilli(), 0), LeaderEpoch: replica.AnyEpoch})
		if offset = found.Offset; err != nil {
			return 0, err
		} else if offset < 0 {
			offset = s.HighWatermark
		}
	}
	return max(min(offset, s.HighWatermark), s.LogStart), nil
}

func readFrom(ctx context.Context, p *replica.Partition, index int32, offset int64, limit int) (records []recordView, _ error) {
	for more := true; more && len(records) < limit && ctx.Err() == nil; {
		fetched, err := p.Read(replica.ReadOptions{
			Offset: offset, LeaderEpoch: replica.AnyEpoch, LastFetchedEpoch: replica.AnyEpoch, MaxBytes: readBytes, AtLeastOne: true,
			Reader: replica.Reader{AnyReplica: true},
		})
		if err != nil || fetched.Records.Len() == 0 {
			return records, err
		}
		data := make([]byte, fetched.Records.Len())
		err = fetched.Records.ReadInto(data)
		fetched.Records.Release()
		for b := range batch.All(data) {
			if err != nil || len(records) == limit {
				break
			}
			err = b.Walk(func(r batch.Record) bool {
				if r.Offset >= offset {
					records = append(records, viewOf(index, b, r))
				}
				return len(records) < limit
			})
			offset = b.LastOffset() + 1
		}
		if more = fetched.More; err != nil {
			return nil, err
		}
	}
	return records, ctx.Err()
}

// mergeByTime keeps each list in its own order, whatever its times.
func mergeByTime(a, b []recordView) []recordView {
	merged := make([]recordView, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].Timestamp < a[0].Timestamp {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}
