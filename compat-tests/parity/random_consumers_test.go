//go:build compat

package parity

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumerModel is a member of the consumer protocol that is slow to confirm what it was told.
type consumerModel struct {
	member
	topics      []topic
	told, owned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (c *consumerModel) next(random *rand.Rand, topics []topic) *beatRequest {
	choice := random.IntN(12)
	if c.generation <= 0 || choice == 0 {
		c.topics = [][]topic{topics, topics, topics[:1], topics[1:]}[random.IntN(4)]
	}
	if choice > 5 {
		c.owned = c.told
	}
	complete := enter(c.member, c.topics...)
	switch {
	case c.generation <= 0:
		c.told, c.owned = complete.Topics, complete.Topics
		return complete
	case choice == 1:
		return beat(c.at(-1))
	case choice == 2 && c.instance != nil:
		return beat(c.at(-2))
	case choice == 3 || choice == 4:
		return beat(c.member)
	}
	complete.MemberEpoch, complete.Topics = c.generation, c.owned
	return complete
}

func (c *consumerModel) hear(resp *beatResponse) {
	if c.generation = resp.MemberEpoch; resp.Assignment != nil {
		c.told = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range resp.Assignment.Topics {
			c.told = append(c.told, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		}
	}
}

func TestRandomConsumers(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+4; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := begin(t), rand.New(rand.NewPCG(seed, 0))
			group, topics := s.briskGroup("g"), []topic{s.topic("orders", 5), s.topic("refunds", 2)}
			consumers := []*consumerModel{
				{member: member{group: group, id: "a", instance: new("i")}}, {member: member{group: group, id: "b"}}, {member: member{group: group, id: "c"}},
			}
			for step := 0; step < 150 && !t.Failed(); step++ {
				c := consumers[random.IntN(len(consumers))]
				req := c.next(random, topics)
				c.hear(s.send(req).(*beatResponse))
				if described := s.send(describeConsumers(group)); t.Failed() {
					t.Logf("after %s, Kafka has %s", brief(req), brief(described))
				}
				s.send(commit(c.at(c.generation-random.Int32N(3)), topics[0], 1, random.Int32N(5)))
			}
		})
	}
}
