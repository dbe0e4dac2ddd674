// Package brokertest runs a broker or a cluster inside a test, and speaks raw requests to it at any version.
package brokertest

import (
	"bytes"
	"log/slog"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm"
)

// Broker is a broker on a free port and a folder of its own. It stops when its test ends.
type Broker struct {
	// Addr is where it listens, and Dir where it keeps its data.
	Addr, Dir string

	t        testing.TB
	settings map[string]string
	cluster  *klamm.Cluster
	log      lockedBuffer
}

// Start starts a broker.
func Start(t testing.TB, settings map[string]string) *Broker {
	t.Helper()
	b := &Broker{Dir: t.TempDir(), t: t, settings: settings}
	b.start()
	t.Cleanup(func() {
		b.Stop()
		if t.Failed() {
			t.Logf("the broker's log:\n%s", b.Log())
		}
	})
	return b
}

func (b *Broker) start() {
	b.t.Helper()
	config := klamm.Config{DataDir: b.Dir, Settings: b.settings, Logger: slog.New(slog.NewTextHandler(&b.log, nil))}
	if b.settings["listeners"] == "" {
		config.Listen = "127.0.0.1:0"
	}
	cluster, err := klamm.Start(b.t.Context(), config)
	if err != nil {
		b.t.Fatalf("starting the broker: %v", err)
	}
	b.cluster, b.Addr = cluster, cluster.Addrs()[0]
}

// Stop stops the broker cleanly.
func (b *Broker) Stop() {
	b.t.Helper()
	if err := b.cluster.Close(); err != nil {
		b.t.Errorf("stopping the broker: %v", err)
	}
}

// Restart stops the broker, and starts it on the same folder. Its port changes, so dial again.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Stop()
	b.start()
}

// Log returns what the broker has logged.
func (b *Broker) Log() string { return b.log.String() }

// CreateTopic creates a topic with settings given as name, value pairs, and returns its id.
func (b *Broker) CreateTopic(name string, partitions int32, settings ...string) [16]byte {
	b.t.Helper()
	return createTopic(b.Dial(), kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}, settings)
}

// createTopic closes the connection.
func createTopic(c *Conn, topic kmsg.CreateTopicsRequestTopic, settings []string) [16]byte {
	c.t.Helper()
	for i := 0; i < len(settings); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	defer c.Close()
	created := Call[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{topic}}).Topics[0]
	if created.ErrorCode != 0 {
		c.t.Fatalf("creating topic %s: %s", topic.Topic, *created.ErrorMessage)
	}
	return created.TopicID
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
