//go:build compat

package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm/klamm/internal/proctest"
)

const kafkaClusterID = "klamm-compat-tests-000"

// kafkaJVMFlags are those of Kafka's own start script, so that it is measured fairly.
var kafkaJVMFlags = []string{
	"-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
}

type kafkaLauncher struct {
	kind       Kind
	id         int32
	properties string
	addr       string
}

// kafkaQuorum is the nodes of a Kafka cluster, by id. Each is both broker and controller.
type kafkaQuorum map[int32]struct{ broker, controller string }

func newKafkaQuorum(ids ...int32) (kafkaQuorum, error) {
	addrs, err := proctest.FreeAddrs(2 * len(ids))
	if err != nil {
		return nil, err
	}
	quorum := kafkaQuorum{}
	for i, id := range ids {
		quorum[id] = struct{ broker, controller string }{addrs[2*i], addrs[2*i+1]}
	}
	return quorum, nil
}

func (q kafkaQuorum) voters() string {
	var voters []string
	for id, node := range q {
		voters = append(voters, fmt.Sprintf("%d@%s", id, node.controller))
	}
	return strings.Join(voters, ",")
}

func prepareKafka(dataDir string, options Options) (_ launcher, err error) {
	if err := checkJars(options.Kind); err != nil {
		return nil, err
	}
	quorum := options.quorum
	if quorum == nil {
		if quorum, err = newKafkaQuorum(options.ID); err != nil {
			return nil, err
		}
	}
	broker, controller := quorum[options.ID].broker, quorum[options.ID].controller
	replicas := min(len(quorum), 3) // Klamm fits its internal topics to the cluster by itself
	all := map[string]string{
		"process.roles":                    "broker,controller",
		"node.id":                          fmt.Sprint(options.ID),
		"controller.quorum.voters":         quorum.voters(),
		"controller.listener.names":        "CONTROLLER",
		"listeners":                        "PLAINTEXT://" + broker + ",CONTROLLER://" + controller,
		"log.dirs":                         dataDir,
		"offsets.topic.replication.factor": fmt.Sprint(replicas),
		"transaction.state.log.replication.factor": fmt.Sprint(replicas),
		"transaction.state.log.min.isr":            fmt.Sprint(min(replicas, 2)),
		"group.initial.rebalance.delay.ms":         "0",
	}
	if options.Listener != "" {
		all["listeners"] += "," + options.Listener
		all["listener.security.protocol.map"] = "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"
	}
	maps.Copy(all, options.Settings)
	var text strings.Builder
	for name, value := range all {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	properties := filepath.Join(filepath.Dir(dataDir), "server.properties")
	if err := os.WriteFile(properties, []byte(text.String()), 0o644); err != nil {
		return nil, err
	}
	return &kafkaLauncher{kind: options.Kind, id: options.ID, properties: properties, addr: broker}, nil
}

func (l *kafkaLauncher) format() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	_, err := javaOf(l.kind, proctest.QuickJVM, "kafka.tools.StorageTool", "format", "-t", kafkaClusterID, "-c", l.properties).Run(ctx)
	return err
}

func (l *kafkaLauncher) command() Command {
	return javaOf(l.kind, kafkaJVMFlags, "kafka.Kafka", l.properties)
}

// awaitReady asks for metadata, because Kafka opens its port before it serves.
func (l *kafkaLauncher) awaitReady(ctx context.Context, p *Process) (string, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(l.addr), kgo.RequestRetries(0))
	if err != nil {
		return "", err
	}
	defer client.Close()
	for {
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
		if err == nil && slices.ContainsFunc(metadata.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == l.id }) {
			return l.addr, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.Exited():
			return "", p.Failure(errors.New("ended before it served"))
		case <-ctx.Done():
			return "", p.Failure(fmt.Errorf("does not serve: %w", errors.Join(err, ctx.Err())))
		}
	}
}

func (*kafkaLauncher) stop(p *Process) error {
	err := p.Stop()
	// A JVM reports the signal even when it has shut down cleanly.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 128+int(syscall.SIGTERM) {
		return nil
	}
	return err
}
