package faults

import "testing"

func TestSetTakes1000RulesAndDelaysOf10Minutes(t *testing.T) {
	var s Set
	longest := Rule{Action: Delay, DelayMillis: 600_000}
	if _, err := s.Add(Rule{Action: Delay, DelayMillis: longest.DelayMillis + 1}); err == nil {
		t.Error("a longer delay is taken")
	}
	for n := 1; n <= 1001; n++ {
		if _, err := s.Add(longest); (err != nil) != (n > 1000) {
			t.Fatalf("rule %d: %v", n, err)
		}
	}
}
