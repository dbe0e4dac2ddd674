package klammtest_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/klammtest"
)

func ExampleNew() {
	t, end := exampleTest() // a test has its own t
	defer end()

	kafka := klammtest.New(t, klammtest.Topic("orders", 3))

	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addrs()...), kgo.ConsumeTopics("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("two coffees")}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	fmt.Println(string(client.PollFetches(t.Context()).Records()[0].Value))
	// Output: two coffees
}

func ExampleCluster_Crash() {
	t, end := exampleTest()
	defer end()

	kafka := klammtest.New(t, klammtest.Brokers(3), klammtest.Topic("orders", 1), klammtest.Setting("min.insync.replicas", "2"))

	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addrs()...), kgo.DefaultProduceTopic("orders"), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for id := 1; id <= 3; id++ {
		kafka.Crash(id)
		record, err := client.ProduceSync(t.Context(), kgo.StringRecord("tea")).First()
		fmt.Println("without broker", id, "offset", record.Offset, err)
		kafka.Restart(id)
	}
	// Output:
	// without broker 1 offset 0 <nil>
	// without broker 2 offset 1 <nil>
	// without broker 3 offset 2 <nil>
}

// standIn is the t that an example lacks.
type standIn struct {
	testing.TB
	cleanups []func()
}

func exampleTest() (*standIn, func()) {
	t := &standIn{}
	return t, func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}
}

func (*standIn) Helper()                           {}
func (*standIn) Context() context.Context          { return context.Background() }
func (*standIn) Output() io.Writer                 { return io.Discard }
func (*standIn) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (*standIn) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (*standIn) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (t *standIn) Cleanup(cleanup func())          { t.cleanups = append(t.cleanups, cleanup) }

func (t *standIn) TempDir() string {
	folder, err := os.MkdirTemp("", "klammtest-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}
