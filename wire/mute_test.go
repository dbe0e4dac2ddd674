package wire

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestMutedConnectionIsAnsweredAtOnceAndThenNotRead(t *testing.T) {
	for name, reply := range map[string]func(kmsg.Response) Reply{
		"ready": func(resp kmsg.Response) Reply { return Reply{Response: resp, Mute: time.Second} },
		"muted before it waits": func(resp kmsg.Response) Reply {
			return Reply{Mute: time.Second, Later: func(context.Context) Reply { return Reply{Response: resp} }}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, func(_ context.Context, _ *Call, req kmsg.Request) Reply { return reply(req.ResponseKind()) })
				muted, other := r.dial(), r.dial()
				muted.send(produce(1, 10), produce(2, 10), heartbeat(3))
				muted.expect(t, 1)
				other.send(heartbeat(9))
				other.expect(t, 9)
				time.Sleep(time.Second - 1)
				muted.expect(t)
				time.Sleep(time.Nanosecond)
				muted.expect(t, 2)
				time.Sleep(time.Second)
				muted.expect(t, 3)
			})
		})
	}
}

func TestMuteOfAWaitingReplyBeginsWhenItIsReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newRig(t, func(ctx context.Context, call *Call, req kmsg.Request) Reply {
			if req.(*kmsg.HeartbeatRequest).Generation > 1 {
				return answer(ctx, call, req)
			}
			return Reply{Later: func(context.Context) Reply {
				time.Sleep(5 * time.Second)
				return Reply{Response: req.ResponseKind(), Mute: time.Second}
			}}
		}).dial()
		c.send(heartbeat(1), heartbeat(2))
		time.Sleep(6*time.Second - 1)
		c.expect(t, 1)
		time.Sleep(time.Nanosecond)
		c.expect(t, 2)
	})
}

func TestMuteEndsWithTheIdleTimeOrTheServer(t *testing.T) {
	for _, end := range []func(*rig){func(*rig) { time.Sleep(time.Minute) }, (*rig).Close} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(_ context.Context, _ *Call, req kmsg.Request) Reply {
				return Reply{Response: req.ResponseKind(), Mute: time.Hour}
			})
			c, began := r.dial(), time.Now()
			c.send(heartbeat(1), heartbeat(2))
			c.expect(t, 1)
			end(r)
			if id, answered := <-c.answers; answered || time.Since(began) > time.Minute {
				t.Errorf("after %v, got answer %d", time.Since(began), id)
			}
		})
	}
}
