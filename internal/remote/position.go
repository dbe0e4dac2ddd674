package remote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Position is a place in each partition. The zero value is the end.
type Position struct {
	offset   int64 // from the end, unless absolute
	absolute bool
	time     time.Time
}

// Start is the first record that is left.
var Start = Position{absolute: true}

// Positions says what ParsePosition takes.
const Positions = "start, end, an offset, -N for the last N, a time such as 2026-01-31T12:00:00Z, or an age such as 90m"

// ParsePosition reads one of Positions.
func ParsePosition(text string, now time.Time) (Position, error) {
	switch strings.ToLower(text) {
	case "start", "earliest", "beginning":
		return Start, nil
	case "end", "latest":
		return Position{}, nil
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Position{offset: offset, absolute: offset >= 0}, nil
	} else if at, err := time.Parse(time.RFC3339, text); err == nil {
		return Position{time: at}, nil
	} else if age, err := time.ParseDuration(text); err == nil {
		return Position{time: now.Add(-age.Abs())}, nil
	}
	return Position{}, fmt.Errorf("a position is %s; not %q", Positions, text)
}

// resolve returns the offset, within the log, for each partition of a topic or for those that are named.
func (c *Client) resolve(ctx context.Context, p Position, topic string, partitions []int32) (map[int32]int64, error) {
	list := func(listed kadm.ListedOffsets, err error) (kadm.ListedOffsets, error) {
		return listed, explain("topic", topic, cmp.Or(err, listed.Error()))
	}
	if _, err := c.topic(ctx, topic); err != nil {
		return nil, err
	}
	starts, startErr := list(c.admin.ListStartOffsets(ctx, topic))
	ends, err := list(c.admin.ListEndOffsets(ctx, topic))
	if err = cmp.Or(startErr, err); err == nil && !p.time.IsZero() {
		ends, err = list(c.admin.ListOffsetsAfterMilli(ctx, max(p.time.UnixMilli(), 0), topic))
	}
	if err != nil {
		return nil, err
	}
	if partitions == nil {
		partitions = slices.Collect(maps.Keys(ends[topic]))
	}
	offsets := map[int32]int64{}
	for _, partition := range partitions {
		start, end := offsetOf(starts, topic, partition), offsetOf(ends, topic, partition)
		if end < 0 {
			return nil, fmt.Errorf("topic %q has partitions 0 to %d, and no %d", topic, len(ends[topic])-1, partition)
		}
		offset := p.offset
		if !p.absolute {
			offset += end
		}
		offsets[partition] = min(max(offset, start), end)
	}
	return offsets, nil
}
