package console

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestNinthRequestAtOnceWaitsAndIsThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := make(chan struct{})
		defer close(open)
		handler := (&console{looks: make(chan struct{}, maxLooks)}).inTurn(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-open }))
		for range 8 {
			go handler(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
		}
		synctest.Wait()
		ninth, began := httptest.NewRecorder(), time.Now()
		if handler(ninth, httptest.NewRequest("GET", "/", nil)); ninth.Code != http.StatusServiceUnavailable || time.Since(began) != 10*time.Second {
			t.Errorf("got %d after %v", ninth.Code, time.Since(began))
		}
	})
}

func TestListHas1000RowsAndSkipGetsTheNext(t *testing.T) {
	for query, want := range map[string]int{"": 1000, "skip=1000": 1} {
		p, err := pageOf(httptest.NewRequest("GET", "/?"+query, nil), slices.Repeat([]string{"t"}, 1001), func(name string) string { return name })
		if err != nil || p.Total != 1001 || len(p.Items) != want {
			t.Errorf("%q gives %d of %d rows (%v), want %d", query, len(p.Items), p.Total, err, want)
		}
	}
}
