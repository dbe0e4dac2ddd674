//go:build compat

package stored

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
	"github.com/klamm/klamm/internal/zktest"
)

const (
	treeFile = "zookeeper.json"
	// never is the longest interval that every setting takes, 24 days.
	never = "2147483647"
)

// siteSettings put off every check for what has expired, so that a sample is the same at any date.
var siteSettings = map[string]string{
	"log.retention.check.interval.ms":                             never,
	"log.cleaner.backoff.ms":                                      never,
	"offsets.retention.check.interval.ms":                         never,
	"producer.id.expiration.check.interval.ms":                    never,
	"transaction.abort.timed.out.transaction.cleanup.interval.ms": never,
	"group.consumer.session.timeout.ms":                           "1800000",
	"group.consumer.max.session.timeout.ms":                       "1800000",

	"authorizer.class.name":   "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
	"super.users":             "User:ANONYMOUS",
	"sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512",
}

// site is a broker on its embedded store, or several on ZooKeeper.
type site struct {
	*harness.Cluster
	t      *testing.T
	logins []string // the listeners that demand one
	client *kgo.Client
	admin  *kadm.Client
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// newSite starts no broker yet.
func newSite(t *testing.T, brokers int, more map[string]string) *site {
	s := &site{Cluster: &harness.Cluster{Kind: harness.Klamm}, t: t}
	t.Cleanup(func() {
		for _, b := range s.Brokers {
			if t.Failed() {
				t.Logf("the end of broker %d's log:\n%s", b.ID, proctest.Tail(b.Log()))
			}
		}
		must(t, s.Close())
	})
	options := harness.Options{Settings: maps.Clone(siteSettings)}
	maps.Copy(options.Settings, more)
	var err error
	if brokers > 1 {
		s.ZooKeeper, err = zktest.Start(1)
		must(t, err)
		options.ZooKeeper = s.ZooKeeper.Connect()
	}
	s.logins, err = proctest.FreeAddrs(brokers)
	must(t, err)
	for i, addr := range s.logins {
		options.ID, options.Listener = int32(i+1), "SASL_PLAINTEXT://"+addr
		b, err := harness.Prepare(options)
		must(t, err)
		s.Brokers = append(s.Brokers, b)
	}
	return s
}

// start returns when every replica is in sync.
func (s *site) start() {
	must(s.t, s.Start(), s.Await(harness.Context(s.t), nil, harness.EveryPartition(harness.InSync)))
	s.client = s.Client(s.t)
	s.admin = kadm.NewClient(s.client)
}

func (s *site) stop() {
	s.client.Close()
	for _, b := range s.Brokers {
		must(s.t, b.Stop())
	}
}

func folderOf(b *harness.Broker) string { return fmt.Sprint("broker.", b.ID) }

func (s *site) zooKeeper() *zk.Conn { return s.ZooKeeper.Servers[0].Dial(s.t) }

// pack refuses to replace an archive.
func (s *site) pack(archive string) {
	staging := s.t.TempDir()
	for _, b := range s.Brokers {
		must(s.t, os.CopyFS(filepath.Join(staging, folderOf(b)), os.DirFS(b.DataDir)))
	}
	if s.ZooKeeper != nil {
		conn, tree := s.zooKeeper(), map[string][]byte{}
		for paths := []string{"/klamm"}; len(paths) > 0; paths = paths[1:] {
			data, stat, err := conn.Get(paths[0])
			children, _, listErr := conn.Children(paths[0])
			if must(s.t, err, listErr); stat.EphemeralOwner == 0 {
				tree[paths[0]] = data
			}
			for _, child := range children {
				paths = append(paths, paths[0]+"/"+child)
			}
		}
		text, err := json.MarshalIndent(tree, "", "\t")
		must(s.t, err, os.WriteFile(filepath.Join(staging, treeFile), text, 0o644))
	}
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(s.t, err)
	w := zip.NewWriter(file)
	must(s.t, w.AddFS(os.DirFS(staging)), w.Close(), file.Close())
}

// unpack gives a site that holds a copy of what the archive does.
func unpack(t *testing.T, archive string) *site {
	files, err := zip.OpenReader(archive)
	must(t, err)
	defer files.Close()
	folders, err := fs.Glob(files, "broker.*")
	must(t, err)
	s := newSite(t, len(folders), nil)
	for _, b := range s.Brokers {
		folder, err := fs.Sub(files, folderOf(b))
		must(t, err, os.CopyFS(b.DataDir, folder))
	}
	if s.ZooKeeper != nil {
		var tree map[string][]byte
		text, err := fs.ReadFile(files, treeFile)
		must(t, err, json.Unmarshal(text, &tree))
		var creations []any
		for _, path := range slices.Sorted(maps.Keys(tree)) {
			creations = append(creations, &zk.CreateRequest{Path: path, Data: tree[path], Acl: zk.WorldACL(zk.PermAll)})
		}
		_, err = s.zooKeeper().Multi(creations...)
		must(t, err)
	}
	return s
}
