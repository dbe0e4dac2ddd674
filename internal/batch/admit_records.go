package batch

import (
	"cmp"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// A small compressed batch can hold millions of bad records. Clients fail the unlisted ones with the batch's error.
const maxRecordErrors = 1000

// RecordErrors refuses a well-formed batch for the sake of some of its records. It wraps INVALID_TIMESTAMP if a
// timestamp is among the causes, and otherwise INVALID_RECORD.
type RecordErrors struct {
	Records []RecordError // the first thousand

	total int
	code  *kerr.Error
}

// RecordError says what is wrong with the record at Index in its batch.
type RecordError struct {
	Index   int32
	Message string
}

func (e *RecordErrors) Error() string {
	return fmt.Sprintf("refused %d of the batch's records, first record %d: %s", e.total, e.Records[0].Index, e.Records[0].Message)
}

func (e *RecordErrors) Unwrap() error { return e.code }

func (e *RecordErrors) add(index int32, code *kerr.Error, message func() string) {
	if e.code != kerr.InvalidTimestamp {
		e.code = code
	}
	if e.total++; e.total <= maxRecordErrors {
		e.Records = append(e.Records, RecordError{index, message()})
	}
}

// checkRecords reads every record and returns the largest timestamp. A malformed record outranks refused ones.
func (b Batch) checkRecords(rules Rules, nowMs int64) (maxTimestamp int64, err error) {
	err = b.scan(cmp.Or(rules.MaxInflatedBytes, DefaultMaxInflatedBytes), func(c cursor) error {
		if b.Codec() != None {
			c.maxRecordBytes = rules.MaxRecordBytes
		}
		var refused RecordErrors
		var o outline
		inOrder := true
		maxTimestamp = noTimestamp
		together := !b.LogAppendTime() && !c.tooLong(maxStretchRecordBytes)
		for i, count := int32(0), b.RecordCount(); i < count; i++ {
			if together {
				if s := stretchAt(c.chunk[c.at:], i, count); s.records > 0 {
					if together = rules.accept(s, b.BaseTimestamp(), nowMs); together {
						maxTimestamp = max(maxTimestamp, b.BaseTimestamp()+int64(s.maxDelta))
						c.at, i = c.at+s.bytes, i+s.records-1
						continue
					}
				}
			}
			if err := c.record(&o); err != nil {
				return err
			}
			timestamp := b.timestampOf(&o)
			maxTimestamp = max(maxTimestamp, timestamp)
			producersTime := !rules.LogAppendTime && timestamp != noTimestamp

			switch age := nowMs - timestamp; {
			case rules.RequireKeys && o.key.size < 0:
				refused.add(i, kerr.InvalidRecord, func() string { return "a record needs a key where cleanup.policy includes compact" })
			case producersTime && (age > rules.TimestampBeforeMax || -age > rules.TimestampAfterMax):
				refused.add(i, kerr.InvalidTimestamp, func() string { return rules.explainTimestamp(timestamp, age) })
			case !producersTime && b.LogAppendTime():
				refused.add(i, kerr.InvalidTimestamp, func() string { return "only a broker may mark a batch as LogAppendTime" })
			}
			inOrder = inOrder && o.offsetDelta == i
		}
		switch err := c.end(); {
		case err != nil:
			return err
		case refused.total > 0:
			return new(refused)
		case !inOrder:
			return b.misnumbered()
		}
		return nil
	})
	return maxTimestamp, err
}

// accept reports whether no record of a stretch needs a closer look.
func (r Rules) accept(s stretch, baseTimestamp, nowMs int64) bool {
	oldest, newest := baseTimestamp+int64(s.minDelta), baseTimestamp+int64(s.maxDelta)
	inTime := 0 <= oldest && oldest <= newest && nowMs-oldest <= r.TimestampBeforeMax && newest-nowMs <= r.TimestampAfterMax
	return inTime && (!r.RequireKeys || !s.nullKey)
}

func (r Rules) explainTimestamp(timestamp, age int64) string {
	if age > r.TimestampBeforeMax {
		return fmt.Sprintf("timestamp %d is %d ms in the past, and message.timestamp.before.max.ms is %d", timestamp, age, r.TimestampBeforeMax)
	}
	return fmt.Sprintf("timestamp %d is %d ms in the future, and message.timestamp.after.max.ms is %d", timestamp, -age, r.TimestampAfterMax)
}

// Kafka fails unexpectedly on a compressed batch of this kind. An uncompressed one it stores, and its consumers
// then see offsets repeat or go back.
func (b Batch) misnumbered() error {
	code := kerr.UnknownServerError
	if b.Codec() == None {
		code = kerr.InvalidRecord
	}
	return errcode.New(code, "the records' offset deltas must count up from 0")
}
