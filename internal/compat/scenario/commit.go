package scenario

import "github.com/klamm/klamm/internal/compat/protocol"

func committing() []Scenario {
	return []Scenario{
		{"commit/explicit", "The broker has exactly the offsets that were committed", "subscribe commit", commitExplicitly},
		{"commit/only-when-told", "With automatic commits off, reading and closing commit nothing", "subscribe", commitNothing},
		{"commit/automatic", "Automatic commits reach the end of what was read", "subscribe auto_commit", commitAutomatically},
		{"commit/resume", "A consumer starts at its group's commits", "subscribe", resumeFromCommits},
		{"commit/at-least-once", "What a consumer read but did not commit goes to the next one", "subscribe commit", redeliverUncommitted},
	}
}

func commitExplicitly(t *trial) {
	topic, group := t.topic(2), t.group()
	written := t.write(spread(topic, "n", 2))
	c := t.subscribe(settings{Group: group}, topic)
	c.expect(written)
	for _, offsets := range []byPartition{{0: 3, 1: 7}, after(written)} {
		c.commit(topic, offsets)
		t.expectCommits(group, topic, offsets)
	}
}

func commitNothing(t *trial) {
	topic, group := t.topic(2), t.group()
	written := t.write(spread(topic, "n", 2))
	c := t.subscribe(settings{Group: group}, topic)
	c.expect(written)
	c.close()
	t.expectCommits(group, topic, byPartition{})
}

func commitAutomatically(t *trial) {
	topic, group := t.topic(2), t.group()
	written := t.write(spread(topic, "n", 2))
	t.subscribe(settings{Group: group, AutoCommit: true}, topic).expect(written)
	t.awaitCommits(group, topic, after(written))
}

func resumeFromCommits(t *trial) {
	topic, group := t.topic(2), t.group()
	written := t.write(spread(topic, "n", 2))
	commits := byPartition{0: 4, 1: 9}
	t.setCommits(group, topic, commits)
	t.subscribe(settings{Group: group}, topic).expect(only(written, from(commits)))
}

func redeliverUncommitted(t *trial) {
	topic, group := t.topic(1), t.group()
	written := t.write(numbered(topic, "n", 20))
	first := t.subscribe(settings{Group: group}, topic)
	first.expect(written)
	first.commit(topic, byPartition{0: 12})
	first.close()
	t.expectCommits(group, topic, byPartition{0: 12})
	t.subscribe(settings{Group: group}, topic).expect(written[12:])
}

func from(offsets byPartition) func(protocol.Record) bool {
	return func(r protocol.Record) bool { return r.Offset >= offsets[r.Partition] }
}
