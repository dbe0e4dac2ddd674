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
	properties string
	addr       string
}

// prepareKafka configures and formats one node that is both broker and controller.
func prepareKafka(dataDir string, settings map[string]string) (launcher, error) {
	if err := checkJars(); err != nil {
		return nil, err
	}
	addrs, err := proctest.FreeAddrs(2)
	if err != nil {
		return nil, err
	}
	broker, controller := addrs[0], addrs[1]
	all := map[string]string{
		"process.roles":                    "broker,controller",
		"node.id":                          "1",
		"controller.quorum.voters":         "1@" + controller,
		"controller.listener.names":        "CONTROLLER",
		"listeners":                        "PLAINTEXT://" + broker + ",CONTROLLER://" + controller,
		"log.dirs":                         dataDir,
		"offsets.topic.replication.factor": "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"group.initial.rebalance.delay.ms":         "0",
	}
	maps.Copy(all, settings)
	var text strings.Builder
	for name, value := range all {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	properties := filepath.Join(filepath.Dir(dataDir), "server.properties")
	if err := os.WriteFile(properties, []byte(text.String()), 0o644); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if _, err := Java("kafka.tools.StorageTool", "format", "-t", kafkaClusterID, "-c", properties).Run(ctx); err != nil {
		return nil, err
	}
	return &kafkaLauncher{properties: properties, addr: broker}, nil
}

func (l *kafkaLauncher) command() Command {
	return JavaWith(kafkaJVMFlags, "kafka.Kafka", l.properties)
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
		if err == nil && len(metadata.Brokers) > 0 {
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
