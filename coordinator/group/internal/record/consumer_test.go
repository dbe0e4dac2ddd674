package record_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/klamm/klamm/coordinator/group/internal/record"
	"github.com/klamm/klamm/internal/uuid"
)

// The bytes were read from the __consumer_offsets of Kafka 4.4.0.
func TestConsumerRecordsAreKafkas(t *testing.T) {
	const topicID = "e74c5dccb171495187ee4d947f466a17"
	first, second := record.Partition{Topic: uuid.UUID(unhex(t, topicID))}, record.Partition{Topic: uuid.UUID(unhex(t, topicID)), Index: 1}
	for _, c := range []struct {
		key, value string
		kind       record.Kind
		member     string
		want       record.ConsumerValue
	}{
		{"000300036b3867", "0000000000020100083b0ce812bc835d3c", record.EpochKind, "", record.Epoch{Epoch: 2, TopicsHash: 0x3b0ce812bc835d3c}},
		{"000600036b3867", "000000000002010008000001a2b1344f6e", record.TargetEpochKind, "", record.TargetEpoch{Epoch: 2, TimeMs: 0x1a2b1344f6e}},
		{"000700036b386700016d", "000002" + topicID + "0300000000000000010000", record.TargetKind, "m", record.Target{first, second}},
		{
			"000800036b386700016d", "000000000002000000000002" + topicID + "0300000000000000010100090300000002000000020100", record.HoldingKind, "m",
			&record.Holding{Epoch: 2, Assigned: record.Grants{first: 2, second: 2}, Revoking: record.Grants{}},
		},
		{
			"000500036b386700016d", "00000269027202630b2f3132372e302e302e3102046b387401000023280672616e676501000100", record.ProfileKind, "m",
			&record.Profile{
				InstanceID: new("i"), RackID: new("r"), ClientID: "c", ClientHost: "/127.0.0.1", Topics: []string{"k8t"}, RebalanceTimeoutMs: 9000, Assignor: new("range"),
			},
		},
		{
			"000500036b386700016f", "0000000002630b2f3132372e302e302e31010100002328000100190100001770020672616e67650b000000000000ffffffff0000", record.ProfileKind, "o",
			&record.Profile{ClientID: "c", ClientHost: "/127.0.0.1", RebalanceTimeoutMs: 9000, Classic: &record.ClassicProfile{
				SessionTimeoutMs: 6000, Protocols: []record.Protocol{{Name: "range", Metadata: unhex(t, "000000000000ffffffff")}},
			}},
		},
		{"000500036b386700016f", "", record.ProfileKind, "o", nil},
	} {
		key, value := unhex(t, c.key), unhex(t, c.value)
		want := record.Consumer{ConsumerKey: record.ConsumerKey{Kind: c.kind, Group: "k8g", Member: c.member}, Value: c.want}
		if got, err := record.Decode(key, value); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s decodes as %+v (error %v), want %+v", c.key, got, err, want)
		}
		if gotKey, gotValue := want.Encode(); !bytes.Equal(gotKey, key) || !bytes.Equal(gotValue, value) {
			t.Errorf("%s %s is encoded as %x %x", c.key, c.value, gotKey, gotValue)
		}
		for n := range value {
			if _, err := record.Decode(key, value[:n]); err == nil {
				t.Errorf("the first %d bytes of %s pass for a value", n, c.value)
			}
		}
	}
}
