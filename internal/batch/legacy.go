package batch

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/errcode"
)

// Before Kafka 0.11 there were no batches, only runs of messages:
//
//	int64 offset, int32 size, uint32 CRC-32, int8 format, int8 attributes, [int64 timestamp], key, value
//
// Format 1 added the timestamp. A compressed message holds a run of plain ones as its value. None is ever stored.

const (
	messagePrefix = 12 // offset and size

	// MaxLegacyBytes bounds a run of messages once inflated, and one message on its way out, since both are held whole.
	MaxLegacyBytes = 16 * mib
)

// upgrading bounds the runs that are held at once.
var upgrading = make(chan struct{}, 2)

type message struct {
	format     int8
	codec      Codec
	timestamp  int64
	key, value []byte
}

// Legacy reports whether data begins in message format 0 or 1.
func Legacy(data []byte) bool { return len(data) > atMagic && data[atMagic] < currentMagic }

// Upgrade converts a run of messages into one batch, for Admit. It keeps their codec. Like Kafka it drops a fragment at
// the end.
func Upgrade(data []byte, rules Rules) (Batch, error) {
	upgrading <- struct{}{}
	defer func() { <-upgrading }()
	u := upgrade{room: MaxLegacyBytes}
	if rules.MaxInflatedBytes > 0 {
		u.room = min(u.room, rules.MaxInflatedBytes)
	}
	for len(data) >= messagePrefix {
		size := int(int32(binary.BigEndian.Uint32(data[messagePrefix-4:])))
		if size > len(data)-messagePrefix {
			break
		}
		m, err := parseMessage(data[messagePrefix:][:max(size, 0)])
		switch {
		case err != nil:
		case m.codec == None:
			err = u.add(m)
		default:
			err = u.unwrap(m)
		}
		if err != nil {
			return nil, err
		}
		data = data[messagePrefix+size:]
	}
	if u.count == 0 {
		return nil, invalid("the partition's data holds no whole message")
	}
	return u.Build(), nil
}

type upgrade struct {
	Builder
	room int64
}

func (u *upgrade) add(m message) error {
	if int64(u.Len()+len(m.key)+len(m.value)) > u.room {
		return u.tooLarge()
	}
	u.Add(m.timestamp, m.key, m.value)
	return nil
}

func (u *upgrade) tooLarge() error {
	return errcode.New(kerr.MessageTooLarge, "the messages of one partition exceed %d bytes, the limit for message formats 0 and 1", u.room)
}

// unwrap dresses a compressed value as a batch, to inflate it within the same bounds as one.
func (u *upgrade) unwrap(wrapper message) error {
	const lz4HeaderSum = 6
	b := Batch(slices.Concat(make([]byte, HeaderSize), wrapper.value))
	b.putInt32(atLength, int32(len(b)-atLeaderEpoch))
	b[atFlags], u.Codec = byte(wrapper.codec), wrapper.codec
	if frame := b[HeaderSize:]; wrapper.codec == LZ4 && wrapper.format == 0 && len(frame) > lz4HeaderSum && frame[len(lz4Magic)]&lz4ContentSize == 0 {
		frame[lz4HeaderSum] = byte(xxh32(frame[len(lz4Magic):lz4HeaderSum]) >> 8) // format 0 computed it wrongly (KIP-57)
	}
	before := u.Builder
	return b.scan(u.room, func(c cursor) error {
		u.Builder = before // this may be a fresh start
		var spill []byte
		for c.more() {
			prefix := c.gather(messagePrefix, &spill)
			if c.err != nil {
				break
			}
			size := int32(binary.BigEndian.Uint32(prefix[messagePrefix-4:]))
			if int64(size) > u.room {
				return u.tooLarge()
			}
			body := c.gather(int(max(size, 0)), &spill)
			if c.err != nil {
				break
			}
			m, err := parseMessage(body)
			if err == nil && (m.codec != None || m.format != wrapper.format) {
				err = invalid("a compressed message may hold only plain ones of its own format")
			}
			if err == nil {
				err = u.add(m)
			}
			if err != nil {
				return err
			}
		}
		return c.failure()
	})
}

// parseMessage reads what follows the offset and the size.
func parseMessage(body []byte) (message, error) {
	const codecBits = 0x07
	r := kbin.Reader{Src: body}
	crc := r.Uint32()
	m := message{format: r.Int8(), codec: Codec(r.Int8() & codecBits), timestamp: noTimestamp}
	if m.format == 1 {
		m.timestamp = r.Int64()
	}
	m.key, m.value = r.NullableBytes(), r.NullableBytes()
	switch {
	case m.format != 0 && m.format != 1:
		return m, corrupt("a message of format %d follows one of format 0 or 1", m.format)
	case !r.Ok() || len(r.Src) > 0:
		return m, corrupt("a message declares %d bytes, and its fields take another number", len(body))
	case crc != crc32.ChecksumIEEE(body[4:]):
		return m, corrupt("a message fails its CRC")
	case m.codec > LZ4:
		return m, errcode.New(kerr.UnsupportedCompressionType, "message format %d cannot be compressed with %s", m.format, m.codec)
	}
	return m, nil
}

// Downgrade says how to give stored batches to a reader that predates them.
type Downgrade struct {
	Format int8
	From   int64 // the first offset wanted
	// MaxBytes bounds the result, apart from its first message.
	MaxBytes int
}

// Messages converts the whole batches at the front of data into plain messages. Headers and transaction markers have
// no place in them. If there are none, next is the offset to go on from.
func (d Downgrade) Messages(data []byte) (messages []byte, next int64, err error) {
	full := false
	next = d.From
	for b := range All(data) {
		if !b.ValidCRC() { // the reader would find a fresh CRC over the damage
			return messages, next, corrupt("the batch at offset %d fails its CRC", b.BaseOffset())
		}
		if !b.Control() {
			walkErr := b.Walk(func(r Record) bool {
				size := len(r.Key) + len(r.Value)
				switch full = len(messages) > 0 && len(messages)+size+messageOverhead > d.MaxBytes; {
				case r.Offset < d.From || full:
				case size > MaxLegacyBytes:
					err = errcode.New(kerr.MessageTooLarge, "the record at offset %d is above the limit for message formats 0 and 1", r.Offset)
				default:
					messages = d.appendMessage(messages, r, b.LogAppendTime())
				}
				return !full && err == nil
			})
			if err == nil {
				err = walkErr
			}
		}
		if full || err != nil {
			break
		}
		next = max(next, b.LastOffset()+1)
	}
	return messages, next, err
}

// messageOverhead is what format 1 takes besides a key and a value.
const messageOverhead = messagePrefix + 4 + 1 + 1 + 8 + 4 + 4

func (d Downgrade) appendMessage(out []byte, r Record, logAppendTime bool) []byte {
	out = kbin.AppendInt64(out, r.Offset)
	out = append(out, make([]byte, 8)...) // the size and the CRC
	start := len(out)
	switch {
	case d.Format == 0:
		out = append(out, 0, 0)
	case logAppendTime:
		out = kbin.AppendInt64(append(out, 1, flagLogAppendTime), r.Timestamp)
	default:
		out = kbin.AppendInt64(append(out, 1, 0), r.Timestamp)
	}
	out = kbin.AppendNullableBytes(kbin.AppendNullableBytes(out, r.Key), r.Value)
	binary.BigEndian.PutUint32(out[start-8:], uint32(len(out)-start+4))
	binary.BigEndian.PutUint32(out[start-4:], crc32.ChecksumIEEE(out[start:]))
	return out
}
