package klamm_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/klamm/klamm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "klamm")
	defer os.RemoveAll(dir)

	cluster, err := klamm.Start(ctx, klamm.Config{DataDir: dir, Listen: "localhost:0"})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	client, _ := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("greetings"))
	defer client.Close()
	client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")})
	client.ForceMetadataRefresh()
	fmt.Println(string(client.PollFetches(ctx).Records()[0].Value))
	// Output: hello
}

func start(t *testing.T, c klamm.Config) *klamm.Cluster {
	t.Helper()
	cluster, err := klamm.Start(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

func expectRefusal(t *testing.T, c klamm.Config, want string) {
	t.Helper()
	cluster, err := klamm.Start(t.Context(), c)
	if err == nil {
		cluster.Close()
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func connect(t *testing.T, addr string) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func TestPortOrFolderInUseStopsTheStart(t *testing.T) {
	dir, other := t.TempDir(), filepath.Join(t.TempDir(), "other")
	first := start(t, klamm.Config{DataDir: dir, Listen: "localhost:0"})
	expectRefusal(t, klamm.Config{DataDir: dir, Listen: "localhost:0"}, "another broker")
	expectRefusal(t, klamm.Config{DataDir: other, Listen: first.Addrs()[0]}, "cannot listen on "+first.Addrs()[0])
	if _, err := os.Stat(other); !os.IsNotExist(err) {
		t.Errorf("a folder was made all the same (%v)", err)
	}
}

func TestWipedOrRestoredStoreDeletesNoLog(t *testing.T) {
	c := klamm.Config{DataDir: t.TempDir(), Listen: "localhost:0"}
	store := filepath.Join(c.DataDir, "metadata.db")
	start(t, c).Close()
	backup, err := os.ReadFile(store)
	if err != nil {
		t.Fatal(err)
	}
	cluster := start(t, c)
	if err := connect(t, cluster.Addrs()[0]).ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	cluster.Close()

	expectRefusal(t, klamm.Config{DataDir: c.DataDir, Listen: c.Listen, Settings: map[string]string{"broker.id": "2"}}, "broker 1")
	if err := os.WriteFile(store, backup, 0o600); err != nil {
		t.Fatal(err)
	}
	for range 3 { // a refused start must not move the revision on
		expectRefusal(t, c, "revision")
	}
	os.Remove(store)
	expectRefusal(t, c, "store")
	if info, err := os.Stat(filepath.Join(c.DataDir, "t-0", "00000000000000000000.log")); err != nil || info.Size() == 0 {
		t.Errorf("the log is gone (%v)", err)
	}
}

func TestEachListenerTellsItsOwnAddress(t *testing.T) {
	cluster := start(t, klamm.Config{DataDir: t.TempDir(), Settings: map[string]string{
		"listeners":                      "ANY://:0,NAT://127.0.0.1:0",
		"advertised.listeners":           "NAT://localhost:1",
		"listener.security.protocol.map": "ANY:PLAINTEXT,NAT:PLAINTEXT",
	}})
	_, port, _ := net.SplitHostPort(cluster.Addrs()[0])
	for dialled, want := range map[string]string{"127.0.0.1:" + port: "127.0.0.1:" + port, cluster.Addrs()[1]: "localhost:1"} {
		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), connect(t, dialled).SeedBrokers()[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(resp.Brokers[0].Host, ":", resp.Brokers[0].Port); got != want {
			t.Errorf("a client of %s was told %s", dialled, got)
		}
	}
}
