package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What a rule does to a request.
const (
	Error      = "error"      // answers with an error, and does not carry it out
	Delay      = "delay"      // holds it for a while
	Disconnect = "disconnect" // closes the connection, and does not carry it out
	LoseReply  = "lose-reply" // carries it out, and then closes the connection
	Stall      = "stall"      // holds the fetches that the rule's broker sends as a follower, until the rule is removed
)

// Actions lists them.
var Actions = []string{Error, Delay, Disconnect, LoseReply, Stall}

const maxDelay = 10 * time.Minute

// Rule says what to do to which requests. A field that is empty matches all. Its JSON is part of the HTTP API.
type Rule struct {
	ID     int    `json:"id"`
	Action string `json:"action"`

	API    string `json:"api,omitempty"`
	Client string `json:"client,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Broker int32  `json:"broker,omitempty"`

	Error       string `json:"error,omitempty"`
	DelayMillis int64  `json:"delay_ms,omitempty"`

	// Times bounds the hits. Chance is that of a hit for each request that matches, by a sequence that Seed fixes.
	Times  int     `json:"times,omitempty"`
	Chance float64 `json:"chance,omitempty"`
	Seed   uint64  `json:"seed,omitempty"`
	Hits   int     `json:"hits"`
}

// rule is a Rule in force. The lock of its Set guards Hits and dice.
type rule struct {
	Rule
	key     kmsg.Key
	code    int16
	dice    *rand.Rand
	removed chan struct{}
}

func compile(given Rule) (*rule, error) {
	r := &rule{Rule: given, dice: rand.New(rand.NewPCG(given.Seed, 0)), removed: make(chan struct{})}
	r.Action, r.Hits = strings.ToLower(r.Action), 0
	switch {
	case !slices.Contains(Actions, r.Action):
		return nil, fmt.Errorf("the action is one of %s, not %q", strings.Join(Actions, ", "), r.Action)
	case (r.Action == Error) != (r.Error != ""):
		return nil, errors.New("the action error, and no other, takes an error such as NOT_ENOUGH_REPLICAS")
	case (r.Action == Delay) != (r.DelayMillis != 0) || r.DelayMillis < 0 || r.DelayMillis > maxDelay.Milliseconds():
		return nil, fmt.Errorf("the action delay, and no other, takes a delay from 1 ms to %v", maxDelay)
	case r.Action == Stall && (r.Broker == 0 || r.Rule != Rule{ID: r.ID, Action: Stall, Broker: r.Broker}):
		return nil, errors.New("the action stall takes a broker, and nothing else")
	case r.Times < 0 || r.Broker < 0 || !(r.Chance >= 0 && r.Chance <= 1):
		return nil, errors.New("times and the broker cannot be negative, and the chance is from 0 to 1")
	}
	return r, errors.Join(r.findAPI(), r.findError())
}

func (r *rule) findAPI() error {
	if r.API == "" {
		return nil
	}
	for r.key = 0; r.key <= kmsg.MaxKey; r.key++ {
		if strings.EqualFold(r.key.Name(), r.API) && r.key.Request() != nil {
			r.API = r.key.Name()
			return nil
		}
	}
	return fmt.Errorf("there is no API named %q: they are Produce, Fetch, Metadata and so on", r.API)
}

func (r *rule) findError() error {
	if r.Error == "" {
		return nil
	}
	const highestCode = 255
	name := strings.Replace(strings.ToUpper(r.Error), "NOT_LEADER_OR_FOLLOWER", kerr.NotLeaderForPartition.Message, 1) // kerr has its older name
	for r.code = -1; r.code <= highestCode; r.code++ {
		if e := kerr.TypedErrorForCode(r.code); e != nil && e.Code == r.code && (e.Message == name || strconv.Itoa(int(r.code)) == name) {
			r.Error = e.Message
			return nil
		}
	}
	return fmt.Errorf("there is no error %q: give a name such as NOT_ENOUGH_REPLICAS, or its number", r.Error)
}

func (r *rule) spent() bool { return r.Times > 0 && r.Hits >= r.Times }

// hit counts a request that matches, and reports whether it is to suffer.
func (r *rule) hit() bool {
	if r.spent() || r.Chance > 0 && r.dice.Float64() >= r.Chance {
		return false
	}
	r.Hits++
	return true
}
