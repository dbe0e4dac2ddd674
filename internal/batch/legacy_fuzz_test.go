package batch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"
)

// FuzzOldMessages holds that a run of messages which is upgraded is a sound batch, and that an old consumer gets the
// same messages back.
func FuzzOldMessages(f *testing.F) {
	for format := range int8(2) {
		few := slices.Delete(oldRecords(format), 2, 3)
		for codec := None; codec <= LZ4; codec++ {
			f.Add(oldRun(format, few...), uint8(codec))
			if codec != None {
				f.Add(oldWrapper(format, codec, oldRun(format, few...)), uint8(None))
			}
		}
	}
	oddNull := oldRun(0, Record{Value: []byte("v")})
	oddNull[atMagic+2] = 0x80 // the key's length is now far below -1
	f.Add(oddNull, uint8(None))
	rules := Rules{MaxBytes: math.MaxInt32, MaxInflatedBytes: 2 * mib, TimestampBeforeMax: math.MaxInt64, TimestampAfterMax: math.MaxInt64}
	f.Fuzz(func(t *testing.T, run []byte, wrapIn uint8) {
		run, plain := resealed(run)
		sent := run
		if codec := Codec(wrapIn % 4); codec != None && Legacy(run) {
			sent = oldWrapper(int8(run[atMagic]), codec, run)
		}
		b, err := Upgrade(sent, rules)
		if err != nil {
			return
		}
		if _, err := Admit(slices.Clone(b), rules, 0); err != nil {
			t.Fatalf("the upgraded batch is refused: %v", err)
		}
		back, next, err := Downgrade{Format: 1, MaxBytes: math.MaxInt32}.Messages(b)
		if err != nil || next != int64(b.RecordCount()) {
			t.Fatalf("%d of %d records came back: %v", next, b.RecordCount(), err)
		}
		if _, got := resealed(back); plain != nil && !slices.EqualFunc(got, plain, bytes.Equal) {
			t.Fatalf("sent %q, and got back %q", plain, got)
		}
		again, err := Upgrade(back, Rules{})
		if err != nil {
			t.Fatal(err)
		}
		if twice, _, _ := (Downgrade{Format: 1, MaxBytes: math.MaxInt32}).Messages(again); !bytes.Equal(twice, back) {
			t.Fatalf("a second round turns %q into %q", back, twice)
		}
	})
}

// resealed gives each message its CRC, or hardly any mutation would get past that. Unless one is compressed, it
// returns the timestamp, key and value of each too.
func resealed(run []byte) (sealed []byte, plain [][]byte) {
	const atSum, atAttributes, atFields = 12, 17, 18
	sealed, compressed := slices.Clone(run), false
	for rest := sealed; len(rest) >= atFields; {
		end := messagePrefix + int(binary.BigEndian.Uint32(rest[8:]))
		if end < atFields || end > len(rest) {
			break
		}
		binary.BigEndian.PutUint32(rest[atSum:], crc32.ChecksumIEEE(rest[atMagic:end]))
		fields := rest[atFields:end]
		if rest[atMagic] == 0 {
			fields = slices.Concat(bytes.Repeat([]byte{0xff}, 8), fields)
		}
		plain, compressed, rest = append(plain, withUsualNulls(fields)), compressed || rest[atAttributes]&7 != 0, rest[end:]
	}
	if compressed {
		return sealed, nil
	}
	return sealed, plain
}

// withUsualNulls writes the length of a null key or value as -1. Kafka takes every negative length for null.
func withUsualNulls(fields []byte) []byte {
	fields = slices.Clone(fields)
	for at := 8; at+4 <= len(fields); at += 4 {
		length := max(int32(binary.BigEndian.Uint32(fields[at:])), -1)
		binary.BigEndian.PutUint32(fields[at:], uint32(length))
		at += int(max(length, 0))
	}
	return fields
}
