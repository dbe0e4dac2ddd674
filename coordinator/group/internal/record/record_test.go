package record_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"reflect"
	"testing"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/uuid"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	if text == "" {
		return nil
	}
	raw, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

// These bytes were read from the __consumer_offsets of Kafka 4.4.0.
const (
	offsetKey     = "0001000c67727033363030322d7265630008677270333630303200000000"
	offsetValue   = "0004000000000000002a00000007066dc3a97461000001a2af37dca00100101b5b3bd23e36487b8f11927a1cb2dcbc"
	expiringValue = "0001000000000000002a00056dc3a97461000001a2af37dcb6000001a2af38c716"
	groupKey      = "0002000c67727033363030322d726563"
	emptyValue    = "00030008636f6e73756d657200000002ffffffff000001a2af37dcd500000000"
	stableValue   = "00030008636f6e73756d657200000001000572616e6765" +
		"00286f6e652d34356265656331662d373361332d343038652d386237372d646234613765376231353336000001a2af37dcc700000001" +
		"00286f6e652d34356265656331662d373361332d343038652d386237372d646234613765376231353336" +
		"00036f6e650002636c000a2f3132372e302e302e3100000bb8000075300000000373756200000003617367"
)

func TestRecordsAreTheBytesThatKafkaWrites(t *testing.T) {
	const group, member = "grp36002-rec", "one-45beec1f-73a3-408e-8b77-db4a7e7b1536"
	partition := record.TopicPartition{Topic: "grp36002"}
	for name, c := range map[string]struct {
		record     record.Record
		key, value string
	}{
		"offset": {record.Offset{Group: group, TopicPartition: partition, Commit: &record.Commit{
			Offset: 42, LeaderEpoch: 7, Metadata: "méta", CommitMs: 0x1a2af37dca0, ExpireMs: record.NoExpiry,
			TopicID: uuid.UUID(unhex(t, "1b5b3bd23e36487b8f11927a1cb2dcbc")),
		}}, offsetKey, offsetValue},
		"offset with its own retention": {record.Offset{Group: group, TopicPartition: partition, Commit: &record.Commit{
			Offset: 42, LeaderEpoch: -1, Metadata: "méta", CommitMs: 0x1a2af37dcb6, ExpireMs: 0x1a2af37dcb6 + 60_000,
		}}, offsetKey, expiringValue},
		"deleted offset": {record.Offset{Group: group, TopicPartition: partition}, offsetKey, ""},
		"stable group": {record.Group{Group: group, Generation: &record.Generation{
			Version: 3, ProtocolType: "consumer", Generation: 1, Protocol: new("range"), Leader: new(member), CurrentStateTimestamp: 0x1a2af37dcc7,
			Members: []record.Member{{
				MemberID: member, InstanceID: new("one"), ClientID: "cl", ClientHost: "/127.0.0.1",
				RebalanceTimeoutMillis: 3000, SessionTimeoutMillis: 30_000, Subscription: []byte("sub"), Assignment: []byte("asg"),
			}},
		}}, groupKey, stableValue},
		"empty group": {record.Group{Group: group, Generation: &record.Generation{
			Version: 3, ProtocolType: "consumer", Generation: 2, CurrentStateTimestamp: 0x1a2af37dcd5,
		}}, groupKey, emptyValue},
		"deleted group": {record.Group{Group: group}, groupKey, ""},
	} {
		t.Run(name, func(t *testing.T) {
			wantKey, wantValue := unhex(t, c.key), unhex(t, c.value)
			key, value := c.record.Encode()
			if !bytes.Equal(key, wantKey) || !bytes.Equal(value, wantValue) || (value == nil) != (wantValue == nil) {
				t.Errorf("encoded as\n%x %x, want\n%x %x", key, value, wantKey, wantValue)
			}
			if decoded, err := record.Decode(wantKey, wantValue); err != nil || !reflect.DeepEqual(decoded, c.record) {
				t.Errorf("decoded as %+v, %v; want %+v", decoded, err, c.record)
			}
		})
	}
}

func TestRecordsOfOtherProtocolsAreToldFromDamage(t *testing.T) {
	if _, err := record.Decode(unhex(t, "000b000167"), []byte{0, 0}); !errors.Is(err, record.ErrOtherKind) {
		t.Errorf("the key of a share group gave %v", err)
	}
	damaged := [][2][]byte{{unhex(t, offsetKey), unhex(t, "0005"+offsetValue[4:])}}
	for _, whole := range [][2]string{{offsetKey, offsetValue}, {groupKey, stableValue}} {
		key, value := unhex(t, whole[0]), unhex(t, whole[1])
		for n := range key {
			damaged = append(damaged, [2][]byte{key[:n], value})
		}
		for n := range value {
			damaged = append(damaged, [2][]byte{key, value[:n]})
		}
	}
	for _, d := range damaged {
		if r, err := record.Decode(d[0], d[1]); err == nil || errors.Is(err, record.ErrOtherKind) {
			t.Errorf("%x %x gave %+v, %v", d[0], d[1], r, err)
		}
	}
}
