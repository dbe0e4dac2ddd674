package quota

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/metadata"
)

var start = time.Unix(1_000_000, 0)

func set(t *testing.T, d *metadata.Draft, e Entity, edits ...Edit) {
	t.Helper()
	if err := errors.Join(e.Check(), Alter(d, e, edits, false)); err != nil {
		t.Fatal(err)
	}
}

func TestStrongestEntityAppliesAndSaysWhoShares(t *testing.T) {
	user, client := "CN=a b&c", "app=1/é"
	levels := []struct {
		entity                 Entity
		otherUser, otherClient string
	}{
		{Entity{User: &user, ClientID: &client}, "unlimited", "unlimited"},
		{Entity{User: &user, ClientID: nil}, "unlimited", "apart"},
		{Entity{User: &user}, "unlimited", "shared"},
		{Entity{User: nil, ClientID: &client}, "apart", "unlimited"},
		{Entity{User: nil, ClientID: nil}, "apart", "apart"},
		{Entity{User: nil}, "apart", "shared"},
		{Entity{ClientID: &client}, "shared", "unlimited"},
		{Entity{ClientID: nil}, "shared", "apart"},
	}
	all := metadata.Empty().Edit()
	for i, l := range levels {
		set(t, all, l.entity, Edit{Name: ProducerRate, Value: float64(i + 1)}, Edit{Name: "request_percentage", Value: 1})
	}
	for i, l := range levels {
		if a, _ := Find(all.Quotas, ProducerRate, user, client); a.rate != float64(i+1) {
			t.Errorf("level %v applies, want %d", a.rate, i+1)
		}
		set(t, all, l.entity, Edit{Name: ProducerRate, Remove: true}) // the entity stays, with another quota

		alone := metadata.Empty().Edit()
		set(t, alone, l.entity, Edit{Name: ProducerRate, Value: 1}, Edit{Name: ConsumerRate, Value: 1})
		own, _ := Find(alone.Quotas, ProducerRate, user, client)
		relation := func(other Allowance, found bool) string {
			if !found {
				return "unlimited"
			}
			return map[bool]string{true: "shared", false: "apart"}[other == own]
		}
		got := [3]string{
			relation(Find(alone.Quotas, ProducerRate, "other", client)), relation(Find(alone.Quotas, ProducerRate, user, "")),
			relation(Find(alone.Quotas, ConsumerRate, user, client)),
		}
		if want := [3]string{l.otherUser, l.otherClient, "apart"}; got != want {
			t.Errorf("under %s another user, another client id and fetches are %v, want %v", l.entity.Key(), got, want)
		}
	}
	if a, found := Find(all.Quotas, ProducerRate, user, client); found {
		t.Errorf("%+v is left", a)
	}
}

func TestAnyNameSurvivesItsKey(t *testing.T) {
	e := Entity{User: new("a&client-id=b;%\xff\x00"), ClientID: nil}
	if got := EntityOf(e.Key()); !reflect.DeepEqual(got, e) {
		t.Errorf("%s came back as %s", e.Key(), got.Key())
	}
}

func TestStoredQuotasAreBounded(t *testing.T) {
	if err := (Entity{User: new(strings.Repeat("x", maxNameBytes+1))}).Check(); !errors.Is(err, kerr.InvalidRequest) {
		t.Errorf("a long name got %v", err)
	}
	d, rate := metadata.Empty().Edit(), Edit{Name: ProducerRate, Value: 1}
	for i := range maxEntities {
		set(t, d, Entity{User: new(fmt.Sprint(i))}, rate)
	}
	if err := Alter(d, Entity{User: nil}, []Edit{rate}, false); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("one entity too many got %v", err)
	}
	set(t, d, Entity{User: new("0")}, Edit{Name: ConsumerRate, Value: 2})
	set(t, d, Entity{User: new("1")}, Edit{Name: ProducerRate, Remove: true})
	set(t, d, Entity{User: nil}, rate)
}

func TestThrottleIsTheTimeThatTheExcessTakes(t *testing.T) {
	m := NewMeter(10 * time.Second)
	for i, step := range []struct {
		at    time.Duration
		rate  float64
		bytes int
		want  int32
	}{
		{0, 1000, 10_000, 0}, {0, 1000, 500, 500}, {200 * time.Millisecond, 1000, 0, 300},
		{100 * time.Millisecond, 1000, 0, 300}, // an older reading of the clock
		{500 * time.Millisecond, 1000, 0, 0},
		{time.Hour, 1000, 12_000, 2000}, // a rest saves up one burst only
		{time.Hour, 2000, 0, 0},         // a raised quota helps at once
		{time.Hour, 1, 100 << 20, math.MaxInt32},
	} {
		if got := m.Charge(Allowance{rate: step.rate}, step.bytes, start.Add(step.at)); got != step.want {
			t.Errorf("step %d is throttled for %d ms, want %d", i, got, step.want)
		}
	}
}

func TestClientsThatWaitShareTheRate(t *testing.T) {
	const rate, request, seconds = 1 << 20, 100_000, 600
	m, total := NewMeter(10*time.Second), 0
	var next [5]time.Duration
	for now := time.Duration(0); now < seconds*time.Second; now += time.Millisecond {
		for i := range next {
			if next[i] <= now {
				total += request
				next[i] = now + time.Duration(m.Charge(Allowance{rate: rate}, request, start.Add(now)))*time.Millisecond
			}
		}
	}
	if least := rate * (seconds + 10); total < least || total > least+len(next)*request {
		t.Errorf("they sent %d bytes, want %d and at most a request each", total, least)
	}
}

func TestMeterForgetsOnlySilentAccounts(t *testing.T) {
	m, busy := NewMeter(time.Second), Allowance{rate: 1}
	m.Charge(busy, 2, start)
	for i := range uint64(5 * generationSize) {
		m.Charge(Allowance{1, i + 1}, 2, start)
		if i%(generationSize/2) == 0 && m.Charge(busy, 0, start) != 1000 {
			t.Fatalf("the busy account was forgotten after %d others", i)
		}
		if kept := len(m.recent) + len(m.older); kept > 2*generationSize {
			t.Fatalf("%d accounts are kept", kept)
		}
	}
}
