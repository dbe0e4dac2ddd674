//go:build compat && slow

package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/zktest"
)

func prepare(t *testing.T, options harness.Options) *harness.Broker {
	t.Helper()
	b, err := harness.Prepare(options)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

// failsWith wants the broker to exit with status 1, and its last line to give the reason.
func failsWith(t *testing.T, b *harness.Broker, reason string) {
	t.Helper()
	err := b.AwaitExit(harness.Context(t))
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Fatalf("got %v, want exit status 1", err)
	}
	log := strings.TrimSpace(b.Log())
	last := log[strings.LastIndexByte(log, '\n')+1:]
	if !strings.HasPrefix(last, "klamm: ") || !strings.Contains(last, reason) {
		t.Errorf("the last line does not say %q:\n%s", reason, log)
	}
}

// refusesToStart is like failsWith, for a broker that must never have served.
func refusesToStart(t *testing.T, b *harness.Broker, reason string) {
	t.Helper()
	if b.Restart() == nil {
		t.Fatalf("broker %d has started", b.ID)
	}
	failsWith(t, b, reason)
}

func TestAnUnreachableZooKeeperIsRetriedAndThenAnError(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Serve(t, 1)
	ensemble.Kill()
	b := prepare(t, harness.Options{ZooKeeper: ensemble.Connect(), Settings: map[string]string{"zookeeper.connection.timeout.ms": "8000"}})
	refusesToStart(t, b, "cannot reach ZooKeeper at "+ensemble.Connect()+" after 8s")
	for _, want := range []string{"cannot reach ZooKeeper yet; retrying", "connection refused"} {
		if !strings.Contains(b.Log(), want) {
			t.Errorf("the log does not say %q:\n%s", want, b.Log())
		}
	}
}

func TestABrokerWaitsForAZooKeeperThatStartsLater(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Serve(t, 1)
	ensemble.Kill()
	broker := harness.Background(t, harness.KlammCommand(t,
		"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--zookeeper", ensemble.Connect()))
	harness.Eventually(t, func() error {
		if output := broker.Output(); !strings.Contains(output.Stderr, "retrying") || output.Stdout != "" {
			return fmt.Errorf("the broker is not waiting: %+v", output)
		}
		return nil
	})
	must(t, ensemble.Start())
	_, err := broker.AwaitLine(harness.Context(t), harness.ReadyPrefix)
	must(t, errors.Join(err, broker.Stop()))
}

func TestASecondProcessWithALiveIDIsRefused(t *testing.T) {
	c := serve(t, klamm)
	c.create(orders, 3, 3)
	before, first := c.partitions(orders), c.Broker(2)
	second := prepare(t, harness.Options{ID: first.ID, ZooKeeper: c.ZooKeeper.Connect()})
	refusesToStart(t, second, "the broker at "+first.Addr+" is running with this id")
	c.await(orders, func(p partition) bool { return harness.InSync(p) && p.LeaderEpoch == before[p.Partition].LeaderEpoch })
}

func TestASupersededBrokerExits(t *testing.T) {
	c := serve(t, klamm)
	c.create(orders, 1, 3)
	old := c.Broker(c.partitions(orders)[0].Leader)
	c.write(old, orders, "a")
	must(t, old.Freeze())
	successor := prepare(t, harness.Options{ID: old.ID, ZooKeeper: c.ZooKeeper.Connect()})
	must(t, successor.Restart())
	must(t, old.Thaw())
	failsWith(t, old, "another process has registered with this broker's id")

	must(t, old.Close())
	c.Brokers[old.ID-1] = successor
	c.awaitInSync()
	c.awaitSameReplicas(orders)
	c.holds(orders, "a")
}

func TestAWipedZooKeeperIsRefusedAndDeletesNothing(t *testing.T) {
	c := serve(t, klamm)
	c.create(orders, 1, 3)
	c.write(c.Broker(1), orders, "a", "b")
	c.awaitSameReplicas(orders)
	stopped, killed, running := c.Broker(1), c.Broker(2), c.Broker(3)
	batches := c.batches(running.ID, orders, 0)
	must(t, stopped.Stop())
	killed.Kill()
	must(t, c.ZooKeeper.Servers[0].Wipe())
	must(t, c.ZooKeeper.Start())

	for _, b := range []*harness.Broker{stopped, killed} {
		before := contents(t, b.DataDir)
		refusesToStart(t, b, "the store was wiped or replaced")
		if after := contents(t, b.DataDir); !maps.Equal(before, after) {
			t.Errorf("broker %d's folder held\n%q\nand holds\n%q", b.ID, before, after)
		}
	}
	failsWith(t, running, "wiped")
	if !slices.Equal(c.batches(running.ID, orders, 0), batches) {
		t.Error("the broker that was running has changed its log")
	}
}

// contents returns the files below a folder.
func contents(t *testing.T, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, folder)] = string(data)
		return err
	}))
	return files
}

func TestChrootsKeepClustersApart(t *testing.T) {
	c := serve(t, harness.ClusterOptions{Kind: harness.Klamm, Chroot: "/teams/a"})
	c.create(orders, 1, 3)
	c.write(c.Broker(1), orders, "a")
	other := prepare(t, harness.Options{ZooKeeper: c.ZooKeeper.Connect() + "/teams/b"})
	must(t, other.Restart())

	theirs, err := other.Metadata(harness.Context(t), nil)
	must(t, err)
	if ours := c.metadata(orders); len(theirs.Brokers) != 1 || len(theirs.Topics) != 0 || *theirs.ClusterID == *ours.ClusterID {
		t.Errorf("the second cluster sees %+v", theirs)
	}
	for path, want := range map[string][]string{"/": {"teams", "zookeeper"}, "/teams": {"a", "b"}, "/teams/a": {"klamm"}} {
		if got := c.znodes(path); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", path, got, want)
		}
	}
	c.holds(orders, "a")
}
