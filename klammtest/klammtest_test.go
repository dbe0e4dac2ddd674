package klammtest_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/klamm/klamm/klammtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func connect(t *testing.T, kafka *klammtest.Cluster, options ...kgo.Opt) (context.Context, *kgo.Client) {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(kafka.Addrs()...), kgo.DefaultProduceTopic("orders"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx, client
}

func expectFirst(t *testing.T, kafka *klammtest.Cluster, want string) {
	ctx, client := connect(t, kafka, kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("readers"))
	fetches := client.PollFetches(ctx)
	if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != want {
		t.Errorf("read %v, with the error %v; want %q alone", records, fetches.Err(), want)
	}
}

func TestBrokersOfParallelTestsShareNothing(t *testing.T) {
	for i := range 20 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			kafka := klammtest.New(t, klammtest.Topic("orders", 1))
			ctx, client := connect(t, kafka)
			if err := client.ProduceSync(ctx, kgo.StringRecord(t.Name())).FirstErr(); err != nil {
				t.Fatal(err)
			}
			expectFirst(t, kafka, t.Name())
		})
	}
}

func TestABrokerComesBackOnItsPortWithItsRecords(t *testing.T) {
	for name, stop := range map[string]func(*klammtest.Cluster, int){"stop": (*klammtest.Cluster).Stop, "crash": (*klammtest.Cluster).Crash} {
		t.Run(name, func(t *testing.T) {
			kafka := klammtest.New(t, klammtest.Topic("orders", 1))
			addrs := kafka.Addrs()
			ctx, client := connect(t, kafka)
			if err := client.ProduceSync(ctx, kgo.StringRecord("kept")).FirstErr(); err != nil {
				t.Fatal(err)
			}
			stop(kafka, 1)
			if conn, err := net.Dial("tcp", kafka.Bootstrap()); err == nil {
				t.Error("the port is still open", conn.Close())
			}
			if kafka.Restart(1); !slices.Equal(kafka.Addrs(), addrs) {
				t.Errorf("it came back on %v, want %v", kafka.Addrs(), addrs)
			}
			expectFirst(t, kafka, "kept")
		})
	}
}

func TestABadSettingFailsTheTestByName(t *testing.T) {
	failing, end := exampleTest()
	defer end()
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, `invalid value "many" for num.partitions`) {
			t.Errorf("the test failed with %q", cause)
		}
	}()
	klammtest.New(failing, klammtest.Setting("num.partitions", "many"))
}

func BenchmarkNew(b *testing.B) {
	for _, brokers := range []int{1, 3} {
		b.Run(fmt.Sprint(brokers, " brokers"), func(b *testing.B) {
			for b.Loop() {
				t, end := exampleTest()
				klammtest.New(t, klammtest.Brokers(brokers))
				b.StopTimer()
				end()
				b.StartTimer()
			}
		})
	}
}
