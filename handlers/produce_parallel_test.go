package handlers

import (
	"fmt"
	"strings"
	"testing"
)

func TestAWorkersPanicReachesTheCaller(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug\n") {
			t.Errorf("recovered %q", cause)
		}
	}()
	inParallel(3, func(worker int) {
		if worker == 2 {
			panic("a bug")
		}
	})
}
