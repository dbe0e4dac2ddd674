package zookeeper

import (
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

func TestNoticesAreBoundedInAgeNumberAndBytes(t *testing.T) {
	now := time.Now()
	notices := func(n int, size int32, age time.Duration) []*zk.Stat {
		return slices.Repeat([]*zk.Stat{{DataLength: size, Ctime: now.Add(-age).UnixMilli()}}, n)
	}
	for name, test := range map[string]struct {
		notices []*zk.Stat
		want    int
	}{
		"within the limits": {notices(keptNotices, keptBytes/keptNotices, keptFor-time.Second), 0},
		"too many":          {notices(keptNotices+3, 1, 0), 3},
		"too large":         {notices(130, keptBytes/128, 0), 2},
		"too old":           {append(notices(4, 1, keptFor+time.Second), notices(2, 1, 0)...), 4},
		"all too old":       {notices(4, 1, time.Hour), 3},
	} {
		if got := surplus(test.notices, now); got != test.want {
			t.Errorf("%s: %d go, want %d", name, got, test.want)
		}
	}
}
