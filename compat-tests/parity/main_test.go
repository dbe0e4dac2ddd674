//go:build compat

package parity

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
)

var (
	theLedger = newLedger(differences)
	thePair   *pair // nil until a test needs it
	startOnce = sync.OnceValue(func() (err error) {
		thePair, err = startPair()
		return err
	})
)

// TestMain audits a run in which every scenario took part.
func TestMain(m *testing.M) {
	status := m.Run()
	if thePair != nil {
		fmt.Printf("compared %d exchanges, at %d versions of APIs\n", theLedger.exchanges, len(theLedger.covered))
		err := thePair.close()
		if flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.skip").Value.String() == "" {
			err = errors.Join(err, theLedger.audit(thePair))
		}
		if err != nil {
			fmt.Printf("--- FAIL: the run as a whole\n%v\n", err)
			status = 1
		}
	}
	os.Exit(status)
}

// begin starts a scenario that runs beside others.
func begin(t *testing.T) *scenario {
	t.Parallel()
	return beginAlone(t)
}

// beginAlone starts a scenario that has the brokers to itself. It must put back what it changes.
func beginAlone(t *testing.T) *scenario {
	if err := startOnce(); err != nil {
		t.Fatal(err)
	}
	return newScenario(t, thePair, theLedger)
}
