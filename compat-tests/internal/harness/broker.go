//go:build compat

package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// startTimeout is generous because Kafka starts slowly on a busy machine.
const startTimeout = 3 * time.Minute

// Kind names a broker's implementation.
type Kind string

// The brokers that can be started. A Kafka's name is also that of its jars' folder in .tools.
const (
	Klamm Kind = "klamm"
	Kafka Kind = "kafka"
	// OldKafka is the last release that serves message formats 0 and 1. It only runs alone.
	OldKafka Kind = "kafka-3.9"
)

// Options describes a broker to start.
type Options struct {
	Kind      Kind              // empty for Klamm
	Settings  map[string]string // as in server.properties
	ID        int32             // 0 for 1
	ZooKeeper string            // HOSTS[/CHROOT] for Klamm; empty to run alone
	Program   string            // for another Kind: it takes --data-dir and --listen, and prints Klamm's ready line
	Flags     []string          // more for klamm serve
	Listener  string            // a second one, as SASL_PLAINTEXT://HOST:PORT

	quorum kafkaQuorum // nil for a Kafka that runs alone
}

// Broker is one broker's process at a time, alone or in a [Cluster]. Its methods
// must not be called concurrently with Restart.
type Broker struct {
	ID      int32
	Kind    Kind
	Addr    string // HOST:PORT, the same after a restart
	DataDir string
	// ReadyAfter is how long the latest start took, from exec until it served.
	ReadyAfter time.Duration

	launcher launcher
	login    []kgo.Opt
	folder   string     // holds DataDir; removed by Close
	runs     []*Process // oldest first
	down     bool       // by Stop or Kill
	frozen   bool
}

// launcher is what differs between the kinds.
type launcher interface {
	// format makes an empty data folder usable.
	format() error
	command() Command
	// awaitReady returns the broker's address once it serves requests.
	awaitReady(ctx context.Context, p *Process) (string, error)
	// stop ends the broker with SIGTERM, and reports an unclean exit.
	stop(p *Process) error
}

// Start starts a broker on a free port with an empty data folder, and returns
// when it serves requests. The caller must call Close.
func Start(options Options) (*Broker, error) {
	b, err := Prepare(options)
	if err != nil {
		return nil, err
	}
	if err := b.Restart(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Prepare is like [Start], but leaves the first start to Restart.
func Prepare(options Options) (*Broker, error) {
	folder, err := os.MkdirTemp("", "klamm-compat-")
	if err != nil {
		return nil, err
	}
	options.ID = cmp.Or(options.ID, 1)
	b := &Broker{ID: options.ID, Kind: cmp.Or(options.Kind, Klamm), DataDir: filepath.Join(folder, "data"), folder: folder, down: true}
	switch {
	case options.Program != "":
		b.launcher = &klammLauncher{binary: options.Program, args: []string{"--data-dir", b.DataDir}, addr: "127.0.0.1:0"}
	case b.Kind == Klamm:
		b.launcher, err = prepareKlamm(b.DataDir, options)
	case b.Kind == Kafka, b.Kind == OldKafka:
		b.launcher, err = prepareKafka(b.DataDir, options)
	default:
		err = fmt.Errorf("unknown broker %q: want %s or %s", options.Kind, Klamm, Kafka)
	}
	if err == nil {
		err = b.launcher.format()
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Restart starts the broker again on the same port and folder, after stopping
// it cleanly unless Stop or Kill came first.
func (b *Broker) Restart() error {
	if err := b.Stop(); err != nil {
		return err
	}
	p, err := b.launcher.command().Start()
	if err != nil {
		return err
	}
	b.runs = append(b.runs, p)
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	addr, err := b.launcher.awaitReady(ctx, p)
	if err != nil {
		p.Kill()
		return err
	}
	b.Addr, b.ReadyAfter, b.down, b.frozen = addr, time.Since(p.Started()), false, false
	return nil
}

// Stop sends SIGTERM and waits. It is an error if the broker does not exit
// cleanly, or had died by itself. After Stop or Kill it does nothing.
func (b *Broker) Stop() error {
	if b.down {
		return nil
	}
	b.down = true
	return b.launcher.stop(b.process())
}

// Kill sends SIGKILL and waits until the broker is gone.
func (b *Broker) Kill() {
	if !b.down {
		b.down = true
		b.process().Kill()
	}
}

// Freeze suspends the broker, whose connections stay open.
func (b *Broker) Freeze() error {
	b.frozen = true
	return b.process().Signal(syscall.SIGSTOP)
}

// Thaw resumes a frozen broker.
func (b *Broker) Thaw() error {
	b.frozen = false
	return b.process().Signal(syscall.SIGCONT)
}

// Wipe kills the broker and gives it an empty disk.
func (b *Broker) Wipe() error {
	b.Kill()
	if err := os.RemoveAll(b.DataDir); err != nil {
		return err
	}
	return b.launcher.format()
}

// AwaitExit waits for the broker to end by itself. A status other than 0 is an error.
func (b *Broker) AwaitExit(ctx context.Context) error {
	err := b.process().Wait(ctx)
	b.down = !b.Running()
	return err
}

// Close kills the broker and removes its data.
func (b *Broker) Close() error {
	b.Kill()
	return os.RemoveAll(b.folder)
}

// Running reports whether the broker's process is alive.
func (b *Broker) Running() bool { return len(b.runs) > 0 && b.process().Running() }

// Log returns what the broker has written to standard error, over all its runs.
func (b *Broker) Log() string {
	var log strings.Builder
	for _, run := range b.runs {
		log.WriteString(run.Output().Stderr)
	}
	return log.String()
}

// Usage measures the running broker, since its latest start.
func (b *Broker) Usage() (Usage, error) { return b.process().Usage() }

func (b *Broker) process() *Process { return b.runs[len(b.runs)-1] }
