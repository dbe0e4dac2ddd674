package dialect

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const createTopics = "KAFKA_CREATE_TOPICS"

// Topic is a topic to start with. A count of 0 takes the broker's default.
type Topic struct {
	Name                 string
	Partitions, Replicas int
	Settings             map[string]string
}

// ParseTopic reads NAME[:PARTITIONS[:REPLICAS[:CLEANUP_POLICY]]].
func ParseTopic(text string) (Topic, error) {
	parts := strings.SplitN(text, ":", 4)
	t := Topic{Name: strings.TrimSpace(parts[0])}
	counts := []*int{&t.Partitions, &t.Replicas}
	for i, part := range parts[1:] {
		part = strings.TrimSpace(part)
		if i == len(counts) {
			t.Settings = map[string]string{"cleanup.policy": strings.ToLower(part)}
		} else if n, err := strconv.Atoi(part); err == nil && n > 0 {
			*counts[i] = n
		} else {
			return t, fmt.Errorf("a topic is NAME[:PARTITIONS[:REPLICAS[:CLEANUP_POLICY]]] with counts from 1, not %q", text)
		}
	}
	return t, nil
}

func (s *Setup) takeTopics() {
	list := s.take(createTopics)
	// A separator that is a line end has been trimmed away, so line ends always separate.
	separator := cmp.Or(s.take(createTopics+"_SEPARATOR"), ",")
	if list == "" {
		return
	}
	for line := range strings.Lines(strings.ReplaceAll(list, separator, "\n")) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		t, err := ParseTopic(strings.TrimSpace(line))
		if err != nil {
			s.settleVariable(createTopics, list, Refused, err.Error())
			return
		}
		s.Topics = append(s.Topics, t)
	}
	s.settleVariable(createTopics, list, Applied, "")
}
