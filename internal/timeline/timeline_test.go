package timeline

import (
	"context"
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/wire"
)

func sender(t *Timeline) func(client string, key kmsg.Key, times int) {
	apis := []wire.API{{Key: kmsg.Heartbeat, Serve: func(_ context.Context, _ *wire.Call, req kmsg.Request) wire.Reply {
		return wire.Reply{Response: req.ResponseKind()}
	}}}
	t.Watch(apis, 1)
	return func(client string, key kmsg.Key, times int) {
		for range times {
			apis[0].Serve(context.Background(), &wire.Call{ClientID: client, RemoteAddr: &net.TCPAddr{}}, key.Request())
		}
	}
}

func everything(Request) bool { return true }

func TestMemoryIsBoundedAndRoutinePushesNothingOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timeline := New(true)
		send := sender(timeline)
		send("quiet", kmsg.Metadata, 1)
		for range 3 {
			send("quiet", kmsg.Heartbeat, 150)
			send("busy", kmsg.Produce, maxPerSecond+5)
			time.Sleep(time.Second)
		}
		clients, requests := timeline.Look(everything, 1000)
		if len(requests) != 1+maxRoutine+maxRequests || requests[len(requests)-1].Sequence != 1 || clients[0].Skipped != 15 {
			t.Errorf("it has %d requests, of %+v", len(requests), clients)
		}
		for i := range 2 * maxClients {
			send(fmt.Sprint(i), kmsg.Metadata, 1)
		}
		if clients, _ := timeline.Look(everything, 0); len(clients) != maxClients {
			t.Errorf("it has %d clients", len(clients))
		}
	})
}

func TestOutsideDevelopmentItRecordsOnlyWhileSomebodyLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timeline := New(false)
		send := sender(timeline)
		send("before", kmsg.Metadata, 1)
		timeline.Look(everything, 0)
		send("during", kmsg.Metadata, 1)
		time.Sleep(attention + time.Second)
		send("after", kmsg.Metadata, 1)
		if _, requests := timeline.Look(everything, 10); len(requests) != 1 || requests[0].Client != "during" {
			t.Errorf("it has %+v", requests)
		}
	})
}
