package history

import (
	"slices"
	"testing"
	"time"
)

var rules = Rules{Compacted: map[string]bool{"table": true}, Copies: map[string]string{"copy": "source"}, Lease: time.Second}

type events []Event

func (h events) sent(topic, txn string, ids ...string) events {
	for _, id := range ids {
		h = append(h, Event{Kind: Send, Client: "writer", Topic: topic, ID: id, Txn: txn, Key: "k", Tombstone: id == "delete"})
	}
	return h
}

// saw puts the ids at offsets from 0 on. An empty one leaves a gap.
func (h events) saw(kind Kind, topic string, ids ...string) events {
	for offset, id := range ids {
		if id != "" {
			h = append(h, Event{Kind: kind, Client: string(kind), Group: "group", Topic: topic, ID: id, Offset: int64(offset)})
		}
	}
	return h
}

func (h events) and(more ...Event) events { return append(h, more...) }

func TestEachAnomalyIsFoundAndNothingElse(t *testing.T) {
	var h events
	commit, committed := Event{Kind: Commit, Txn: "t"}, Event{Kind: Committed, Txn: "t"}
	mark := func(broker, epoch int32, offset int64, at time.Duration) Event {
		return Event{Kind: Mark, Broker: broker, Epoch: epoch, Offset: offset, Began: at, At: at}
	}
	abc := func() events { return h.sent("log", "", "a", "b", "c").saw(Audit, "log", "a", "b", "c") }
	for name, test := range map[string]struct {
		history events
		want    []string
	}{
		"unacknowledged record is absent": {h.sent("log", "", "a", "b").saw(Audit, "log", "a"), nil},
		"acknowledged record is absent":   {h.sent("log", "", "a").saw(Ack, "log", "a"), []string{Lost}},
		"polled record is absent":         {h.sent("log", "", "a").saw(Poll, "log", "a"), []string{Lost}},
		"one replica has more":            {abc().sent("log", "", "d").and(Event{Kind: Audit, Client: "other", Topic: "log", ID: "d", Offset: 3}), []string{Lost}},
		"record is there twice":           {h.sent("log", "", "a").saw(Audit, "log", "a", "a"), []string{Duplicated}},
		"offset is used twice":            {h.sent("log", "", "a", "b").saw(Ack, "log", "a").saw(Audit, "log", "b"), []string{Lost, Overwritten}},
		"record was never sent":           {h.saw(Audit, "log", "a"), []string{Foreign}},
		"records swap":                    {h.sent("log", "", "a", "b").saw(Audit, "log", "b", "a"), []string{Reordered}},

		"aborted record is absent":      {h.sent("log", "t", "a").saw(Ack, "log", "a"), nil},
		"aborted record is read":        {h.sent("log", "t", "a").saw(Audit, "log", "a"), []string{AbortedRead}},
		"record is read before commit":  {h.sent("log", "t", "a").saw(Poll, "log", "a").and(commit).saw(Audit, "log", "a"), []string{AbortedRead}},
		"unanswered commit is absent":   {h.sent("log", "t", "a", "b").and(commit), nil},
		"unanswered commit is half":     {h.sent("log", "t", "a", "b").and(commit).saw(Audit, "log", "a"), []string{Torn}},
		"committed records are absent":  {h.sent("log", "t", "a").and(commit, committed), []string{Lost}},
		"copy is whole":                 {h.sent("source", "", "a").saw(Audit, "source", "a").saw(Audit, "copy", "a"), nil},
		"copy lacks a record":           {h.sent("source", "t", "a").and(commit).saw(Audit, "source", "a"), []string{Lost}},
		"copy lacks a plain record":     {h.sent("source", "", "a").saw(Audit, "source", "a"), []string{Lost}},
		"old value is compacted":        {h.sent("table", "", "a", "b").saw(Ack, "table", "a", "b").saw(Audit, "table", "", "b"), nil},
		"latest value is compacted":     {h.sent("table", "", "a", "b").saw(Ack, "table", "a", "b").saw(Audit, "table", "a"), []string{Lost}},
		"deleted key is gone":           {h.sent("table", "", "a", "delete").saw(Ack, "table", "a", "delete"), nil},
		"deleted key returns":           {h.sent("table", "", "a", "delete").saw(Ack, "table", "a", "delete").saw(Audit, "table", "a"), []string{Lost}},
		"unanswered delete takes a key": {h.sent("table", "", "a", "delete").saw(Ack, "table", "a"), nil},
		"aborted delete takes a key":    {h.sent("table", "", "a").saw(Ack, "table", "a").sent("table", "t", "delete"), []string{Lost}},

		"reader jumps":               {abc().saw(Poll, "log", "a", "", "c"), []string{Skipped}},
		"reader goes back":           {abc().saw(Poll, "log", "a", "b").saw(Poll, "log", "a"), []string{Reread}},
		"reader starts over":         {abc().saw(Poll, "log", "a", "b").and(Event{Kind: Release, Client: "poll", Topic: "log"}).saw(Poll, "log", "a"), nil},
		"group misses a record":      {abc().and(Event{Kind: Subscribe, Group: "group", Topic: "log"}).saw(Poll, "log", "", "b", "c"), []string{Unread}},
		"broker goes back":           {h.and(mark(1, 0, 5, 0), mark(1, 0, 4, 1)), []string{WentBack}},
		"new leader goes back":       {h.and(mark(1, 0, 5, 0), mark(2, 1, 4, 1)), []string{WentBack}},
		"old leader is within lease": {h.and(mark(2, 1, 5, 0), mark(1, 0, 4, 1)), nil},
		"old leader is past lease":   {h.and(mark(2, 1, 5, 0), mark(1, 0, 4, 2*time.Second)), []string{WentBack}},
		"old leader leads again":     {h.and(mark(2, 1, 5, 0), mark(1, 0, 4, 1), mark(1, 2, 6, 2)), nil},
		"new coordinator goes back":  {h.and(mark(1, 0, 5, 0), mark(2, 0, 4, 1), mark(2, 0, 6, 2)), []string{WentBack}},
		"old coordinator returns":    {h.and(mark(1, 0, 5, 0), mark(2, 0, 4, 1), Event{Kind: Doubt, Offset: 6}, mark(2, 0, 6, 2)), nil},
		"unanswered commit is late":  {h.and(Event{Kind: Doubt, Offset: 4}, mark(1, 0, 5, 0), mark(1, 0, 4, 1)), nil},
		"problem was noted":          {h.and(Event{Kind: Problem}), []string{SeenDirectly}},
	} {
		var got []string
		for _, anomaly := range Check(test.history.sent("other", "", "z").saw(Audit, "other", "z"), rules) {
			got = append(got, anomaly.Name)
		}
		if slices.Sort(got); !slices.Equal(slices.Compact(got), test.want) {
			t.Errorf("%s: found %v, want %v", name, got, test.want)
		}
	}
}

func TestHistoryWithoutAFinalReadingFails(t *testing.T) {
	if found := Check(nil, rules); len(found) != 1 {
		t.Errorf("found %v", found)
	}
}
