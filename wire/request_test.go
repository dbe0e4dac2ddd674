package wire

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// headed is a flexible Heartbeat of generation 7, with the end of its header spelled out.
func headed(id int32, clientID, tags string) []byte {
	body := (&kmsg.HeartbeatRequest{Version: 4, Generation: 7}).AppendTo(nil)
	whole := slices.Concat(heartbeat(id)[:prefixBytes+4], []byte(clientID+tags), body)
	binary.BigEndian.PutUint32(whole, uint32(len(whole)-sizeBytes))
	return whole
}

func TestFlexibleHeaderMayHaveAnyClientIDAndUnknownTags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := make(chan string, 1)
		c := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
			if generation := req.(*kmsg.HeartbeatRequest).Generation; generation != 7 {
				t.Errorf("the body was read as generation %d", generation)
			}
			seen <- call.ClientID
			return answer(ctx, call, req)
		}).dial()
		for _, tags := range []string{"\x00", "\x01\x09\x03abc"} {
			for encoded, want := range map[string]string{"\xff\xff": "", "\x00\x00": "", "\x00\x02me": "me"} {
				c.send(headed(1, encoded, tags))
				c.expect(t, 1)
				if got := <-seen; got != want {
					t.Errorf("the client id %q was read as %q", encoded, got)
				}
			}
		}
	})
}

func TestUnservedVersionIsLoggedWithTheConnectionsClientID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answer)
		c := r.dial()
		c.send(headed(1, "\x00\x07billing", "\x00"))
		c.expect(t, 1)
		c.send(frame(2, &kmsg.ProduceRequest{Version: 2}))
		if _, open := <-c.answers; open || !strings.Contains(r.logged(), "version 2 of Produce") || !strings.Contains(r.logged(), "billing") {
			t.Errorf("the log has %q", r.logged())
		}
	})
}
