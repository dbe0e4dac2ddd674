package quota

import (
	"reflect"
	"testing"
)

// FuzzEntityKeys holds that an entity which is accepted is found again from its key, whatever its names hold.
func FuzzEntityKeys(f *testing.F) {
	f.Add("a&client-id=b", "%zz;+ \xff")
	f.Fuzz(func(t *testing.T, user, client string) {
		for _, e := range []Entity{{User: &user}, {User: nil, ClientID: &client}, {User: &user, ClientID: &client}} {
			if got := EntityOf(e.Key()); e.Check() == nil && !reflect.DeepEqual(got, e) {
				t.Errorf("%q is read as %q", e.Key(), got.Key())
			}
		}
	})
}
