package replica

import (
	"testing"
	"time"
)

func TestStuckConsumerIsNoticedAmongOthers(t *testing.T) {
	const stuckAt, step = 500, 10 * time.Millisecond
	var r repeats
	now := time.Unix(0, 0)
	fetch := func(offset int64) bool {
		defer r.sent(offset)
		return r.suspicious(offset, now)
	}
	fetch(0)
	fetch(1) // this consumer is further behind, and then leaves

	var ofStuck, ofOthers int
	for tail := int64(1000); now.Before(time.Unix(15, 0)); tail, now = tail+1, now.Add(step) {
		for range 3 {
			if fetch(tail) {
				ofOthers++
			}
		}
		if tail%10 == 0 && fetch(stuckAt) {
			ofStuck++
		}
	}
	if ofStuck == 0 || ofStuck+ofOthers > 15 {
		t.Errorf("in 15 s, %d reads of the stuck consumer were checked and %d of the others; want some, and one a second at most", ofStuck, ofOthers)
	}
}
