package scenario

import (
	"fmt"

	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/faults"
)

func retrying() []Scenario {
	return []Scenario{
		{"fault/lost-acks", "An idempotent producer stores nothing twice when acknowledgements are lost", "produce idempotence",
			produceDespite(faults.Rule{Action: faults.LoseReply, Times: 2})},
		{"fault/produce-errors", "A producer retries NOT_ENOUGH_REPLICAS, NOT_LEADER_OR_FOLLOWER and REQUEST_TIMED_OUT", "produce idempotence",
			produceDespite(once("NOT_ENOUGH_REPLICAS"), once("NOT_LEADER_OR_FOLLOWER"), once("REQUEST_TIMED_OUT"))},
		{"fault/fetch-errors", "A consumer retries NOT_LEADER_OR_FOLLOWER and a closed connection", "assign", consumeDespiteErrors},
	}
}

func once(name string) faults.Rule { return faults.Rule{Action: faults.Error, Error: name, Times: 1} }

// inject returns a check that each rule has hit as often as it may.
func (t *trial) inject(api string, rules ...faults.Rule) (spent func() error) {
	for _, rule := range rules {
		rule.API = api
		_, err := t.private.Faults().Add(rule)
		t.must("add a fault", err)
	}
	return func() error {
		for _, rule := range t.private.Faults().Rules() {
			if rule.Hits < rule.Times {
				return fmt.Errorf("%d of %d hits of %s %s", rule.Hits, rule.Times, rule.Action, rule.Error)
			}
		}
		return nil
	}
}

func produceDespite(rules ...faults.Rule) func(*trial) {
	return func(t *trial) {
		t.ownCluster()
		want := numbered(t.topic(1), "n", 30)
		c := t.open(protocol.Producer, settings{Idempotent: true})
		c.produce(want[:10])
		spent := t.inject("Produce", rules...)
		c.produce(want[10:20])
		c.produce(want[20:])
		t.await("every fault to have struck", spent)
		t.expectStored(want)
	}
}

func consumeDespiteErrors(t *trial) {
	t.ownCluster()
	topic := t.topic(1)
	c := t.consume(settings{}, 1, topic)
	want := t.write(numbered(topic, "before", 10))
	c.expect(want)
	spent := t.inject("Fetch", once("NOT_LEADER_OR_FOLLOWER"), faults.Rule{Action: faults.Disconnect, Times: 1})
	want = append(want, t.write(numbered(topic, "during", 10))...)
	t.await("every fault to have struck", spent)
	c.expect(append(want, t.write(numbered(topic, "after", 10))...))
}
