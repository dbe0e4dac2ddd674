//go:build compat && slow

package containers

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// It needs ports 2181 and 9092 to 9095, because buildah gives a container the host's network.
func TestImage(t *testing.T) {
	b := buildImage(t)
	t.Run("serves on its defaults and keeps its data", b.testDefaults)
	t.Run("answers to the names of Kafka's scripts", b.testScripts)
	for _, sequence := range startSequences {
		t.Run("starts as in Testcontainers for "+sequence.module, func(t *testing.T) { b.testSequence(t, sequence) })
	}
}

func (b buildah) testDefaults(t *testing.T) {
	var image struct {
		Docker struct {
			Config struct {
				Cmd, Entrypoint []string
				Volumes         map[string]struct{}
				Healthcheck     struct{ Test []string }
			}
		}
	}
	must(t, json.Unmarshal([]byte(b.run(t, "inspect", "--type", "image", "klamm")), &image))
	config := image.Docker.Config
	if _, has := config.Volumes["/var/lib/kafka/data"]; !has || len(config.Entrypoint) > 0 || !slices.Equal(config.Healthcheck.Test, []string{"CMD", "klamm", "health"}) {
		t.Errorf("want a volume, a health check and no entry point in %+v", config)
	}
	c := b.create(t)
	if user := harness.Run(t, c.exec("id", "-u")).Stdout; user != "1000\n" {
		t.Errorf("it runs as user %s", user)
	}

	serve := func() *harness.Process {
		broker := c.start(t, config.Cmd...)
		_, err := broker.AwaitLine(harness.Context(t), harness.ReadyPrefix)
		must(t, err)
		harness.Run(t, c.exec("klamm", "health"))
		return broker
	}
	broker := serve()
	produce := harness.Kcat("-b", "localhost", "-P", "-t", "greetings")
	produce.Stdin = strings.NewReader("hello\n")
	harness.Run(t, produce)
	broker.Kill()
	c.awaitUnhealthy(t)
	serve()
	if got := harness.Run(t, harness.Kcat("-b", "localhost", "-C", "-t", "greetings", "-e")).Stdout; got != "hello\n" {
		t.Errorf("the volume has kept %q", got)
	}
}

func (b buildah) testScripts(t *testing.T) {
	c := b.create(t, "HOSTNAME_COMMAND=echo localhost", "BROKER_ID_COMMAND=echo 7")
	c.start(t, "start-kafka.sh")
	const setUp = `to='--bootstrap-server localhost:9092'
		cub kafka-ready -b localhost:9092 1 30
		/opt/kafka/bin/kafka-topics.sh $to --create --if-not-exists --topic orders --partitions 1 --replication-factor 1
		echo hello | /opt/bitnami/kafka/bin/kafka-console-producer.sh $to --topic orders
		kafka-console-consumer $to --topic orders --from-beginning --max-messages 1
		kafka-cluster.sh cluster-id $to
		kafka-broker-api-versions $to`
	output := harness.Run(t, c.exec("sh", "-ec", setUp)).Stdout
	if !strings.HasPrefix(output, "Created topic orders.\nhello\nCluster ID: ") || !strings.Contains(output, "localhost:9092 (id: 7 ") {
		t.Errorf("the scripts printed:\n%s", output)
	}
}

// testSequence does as the modules do: the container waits for a script, which is copied in once the ports are known.
func (b buildah) testSequence(t *testing.T, s startSequence) {
	c := b.create(t, s.variables...)
	process := c.start(t, "sh", "-c", "until [ -f /start.sh ]; do sleep 0.1; done; bash /start.sh")
	script := filepath.Join(t.TempDir(), "start.sh")
	write(t, script, "#!/bin/bash\n"+s.script)
	b.run(t, "copy", c.name, script, "/start.sh")

	if s.awaits != "" {
		_, err := process.AwaitLine(harness.Context(t), s.awaits)
		must(t, err)
	} else {
		harness.Eventually(t, func() error {
			_, err := c.exec("klamm", "health").Run(harness.Context(t))
			return err
		})
	}
	roundTrip(t, append(s.login, kgo.SeedBrokers(s.addr))...)
}
