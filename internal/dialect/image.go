package dialect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/klamm/klamm/internal/auth/jaas"
	"github.com/klamm/klamm/internal/config"
)

const imageDefault = "the image's default"

var mountedSettings = []string{
	"/mnt/shared/config/server.properties", "/bitnami/kafka/config/server.properties", "/opt/bitnami/kafka/config/server.properties",
	"/etc/kafka/server.properties", "/opt/kafka/config/server.properties",
}

// The image's commands leave notes for each other in these files.
const (
	formatNote    = "/var/lib/klamm/format.json"
	readyNote     = "/var/lib/klamm/ready.json"
	zookeeperNote = "/var/lib/klamm/no-zookeeper.json"
)

// Image is the container's files. Outside the image, Root is empty.
type Image struct{ Root string }

// ImageOf reads KLAMM_IMAGE_ROOT, which the Dockerfile sets.
func ImageOf(environ []string) Image { return Image{variablesOf(environ)["KLAMM_IMAGE_ROOT"]} }

func (i Image) path(name string) string { return filepath.Join(cmp.Or(i.Root, "/"), name) }

// find returns the first of the files that the image has.
func (i Image) find(names ...string) string {
	for _, name := range names {
		if _, err := os.Stat(i.path(name)); i.Root != "" && err == nil {
			return i.path(name)
		}
	}
	return ""
}

func (i Image) write(note string, content any) error {
	if i.Root == "" {
		return errors.New("this works only in Klamm's container image")
	}
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(i.path(note)), 0o775), os.WriteFile(i.path(note), text, 0o600))
}

func (i Image) read(note string, content any) error {
	if i.Root == "" {
		return fs.ErrNotExist
	}
	text, err := os.ReadFile(i.path(note))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, content)
}

// fitDataFolder keeps the data where a volume is mounted for it.
func (s *Setup) fitDataFolder() {
	if s.Image.Root == "" || s.has("log.dir") {
		return
	}
	mounts, _ := os.ReadFile(s.Image.path("/proc/self/mountinfo")) // without it, the image's own volume will do
	folder, from := "/var/lib/kafka/data", imageDefault
	if regexp.MustCompile(`(?m)^(\S+ ){4}/bitnami(/kafka(/data)?)? `).Match(mounts) {
		folder, from = "/bitnami/kafka/data", "the volume in /bitnami"
	} else if regexp.MustCompile(`(?m)^(\S+ ){4}/kafka `).Match(mounts) {
		folder, from = "/kafka/kafka-logs-"+s.variables["HOSTNAME"], "the volume in /kafka"
	}
	s.fallBack(config.DataDir.Name, s.Image.path(folder), from)
}

// Format is what kafka-storage was told. Klamm needs no format step, so it is kept for the broker's start.
type Format struct {
	ClusterID string
	Users     map[string]string // passwords for SCRAM
}

// Format notes f.
func (i Image) Format(f Format) error { return i.write(formatNote, f) }

func (s *Setup) takeFormat() {
	const from = "kafka-storage"
	var f Format
	if err := s.Image.read(formatNote, &f); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.settleVariable(from, "", Refused, err.Error())
	}
	var users []string
	for name, password := range f.Users {
		users = append(users, "user_"+name, password)
	}
	if users != nil {
		s.set(config.ScramUsers.Name, jaas.Format(jaas.Scram, users...), from)
	}
	if f.ClusterID != "" {
		s.set(config.ClusterID.Name, f.ClusterID, from)
	}
	for _, variable := range []string{"KAFKA_KRAFT_CLUSTER_ID", "KAFKA_CLUSTER_ID", "CLUSTER_ID"} {
		if id := s.take(variable); id != "" {
			s.set(config.ClusterID.Name, id, variable)
		}
	}
}

// StandInForZooKeeper tells the broker of this container to run alone, and then holds the port that is waited for.
func (i Image) StandInForZooKeeper(ctx context.Context, port string) error {
	if err := i.write(zookeeperNote, true); err != nil {
		return err
	}
	socket, err := net.Listen("tcp", ":"+port)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	for {
		conn, err := socket.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		_ = conn.Close()
	}
}

// DropStandIn forgets a ZooKeeper on localhost that turns out to be the stand-in. Scripts start that in the
// background, so this waits for its note or for a real server's port.
func (s *Setup) DropStandIn(ctx context.Context) {
	address, _, _ := strings.Cut(s.value(config.ZooKeeper.Name), "/")
	if host, _, _ := net.SplitHostPort(address); s.Image.Root == "" || host != "localhost" && host != "127.0.0.1" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		if s.Image.find(zookeeperNote) != "" {
			s.settle(config.ZooKeeper.Name, Ignored, "the image has no ZooKeeper, so the broker runs alone")
			return
		} else if err == nil {
			return
		}
	}
}

// Endpoint is a listener of the container's broker.
type Endpoint struct{ Addr, Protocol string }

// Ready notes the broker's addresses for the health check, and returns the lines that Testcontainers waits for.
func (s *Setup) Ready(addrs []string) (string, error) {
	if s.Image.Root == "" {
		return "", nil
	}
	var endpoints []Endpoint
	for i, l := range s.listenersOf(listeners) {
		endpoints = append(endpoints, Endpoint{addrs[i], s.protocolOf(l)})
	}
	id := cmp.Or(s.value("node.id"), s.value("broker.id"), "1")
	return fmt.Sprintf("Transitioning from RECOVERY to RUNNING\n[KafkaServer id=%s] started\nKafka Server started\n", id), s.Image.NoteReady(endpoints)
}

// NoteReady tells the health check where the broker is.
func (i Image) NoteReady(endpoints []Endpoint) error { return i.write(readyNote, endpoints) }

// Endpoints returns the listeners of the broker that was last ready in this container.
func (i Image) Endpoints() (endpoints []Endpoint, err error) {
	err = i.read(readyNote, &endpoints)
	return endpoints, err
}
