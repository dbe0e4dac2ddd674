package log

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm/klamm/internal/disk/disktest"
	"github.com/klamm/klamm/internal/uuid"
	"github.com/klamm/klamm/log/internal/checkpoint"
)

func wantMessage(t tester, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestSecondBrokerIsRefused(t *testing.T) {
	options := DirOptions{Path: filepath.Join(t.TempDir(), "new", "data")}
	first, err := OpenDir(options)
	must(t, err)
	_, err = OpenDir(options)
	wantMessage(t, err, "another broker is using it")
	must(t, first.Close())
	second, err := OpenDir(options)
	must(t, err)
	equal(t, "directory id", second.ID(), first.ID())
	must(t, second.Close())
}

func TestForeignFolderIsRefusedUntouched(t *testing.T) {
	for message, file := range map[string][2]string{
		"Apache Kafka":       {identityFile, "version=1\nnode.id=1\ncluster.id=MkU3OEVBNTcwNTJENDM2Qg\n"},
		`format version "2"`: {identityFile, formatKey + "=2\n"},
		directoryKey:         {identityFile, formatKey + "=1\ndirectory.id=x\n"},
		`"photos-2024"`:      {"photos-2024/cat.jpg", ""},
	} {
		fs := disktest.New()
		must(t, fs.Mkdir("data"))
		if inner := filepath.Dir(file[0]); inner != "." {
			must(t, fs.Mkdir("data/"+inner))
		}
		fs.Tamper("data/"+file[0], []byte(file[1]))
		before := fs.Files()
		_, err := OpenDir(DirOptions{Path: "data", FS: fs})
		wantMessage(t, err, message)
		if !sameFiles(fs.Files(), before) {
			t.Errorf("%s: the folder was changed", message)
		}
	}
}

func TestFolderBelongsToOneClusterBrokerAndStore(t *testing.T) {
	owner := Owner{ClusterID: "${a} é\n=", StoreID: uuid.UUID{9}, BrokerID: 3, Revision: 5}
	r := newRig(t, defaults())
	must(t, r.dir.Claim(owner))
	r.options.Revision = 8
	r = r.on(r.fs.PowerCut(0))
	must(t, r.dir.Claim(owner))
	r = r.on(r.fill(1).fs.PowerCut(0))
	wantMessage(t, r.dir.Claim(owner), "revision 8, and the store is at 5")
	owner.Revision = 8
	must(t, r.dir.Claim(owner))
	for message, change := range map[string]func(*Owner){
		`not "b"`:         func(o *Owner) { o.ClusterID = "b" },
		"broker 3, not 4": func(o *Owner) { o.BrokerID++ },
		"wiped":           func(o *Owner) { o.StoreID[0]++ },
	} {
		other := owner
		change(&other)
		wantMessage(t, r.dir.Claim(other), message)
	}
}

func TestRecreatedTopicNeverSeesTheOldFolder(t *testing.T) {
	for name, recreate := range map[string]func(*rig) *rig{
		"while the broker was away": func(r *rig) *rig {
			r.options.TopicID[0]++
			return r.on(r.closed())
		},
		"before the folder is removed": func(r *rig) *rig {
			r = r.on(r.closed().Kill())
			r.dir.chores.stop()
			must(t, r.dir.Delete(r.log))
			var err error
			r.options.TopicID[0]++
			r.log, err = r.dir.Open(r.options)
			must(t, err)
			return r
		},
	} {
		r := recreate(newRig(labelled{t, name}, small()).fill(7))
		r.holds(0)
		r.fill(2)
		r.on(r.fs.PowerCut(0)).holds(0)
		r = r.on(r.killed())
		r.holdsAll()
		equal(r.t, "files of the old topic", len(filesUnder(r.closed(), "data/orders-0.")), 0)
		r.hasSegments(0)
	}
}

func TestRangeStaysReadableWhileItsTopicIsDeletedAndRefilled(t *testing.T) {
	r := newRig(t, small()).fill(3)
	slice, err := r.log.Read(one(1))
	must(t, err)
	old, want := r.log, r.want[1]
	must(t, r.dir.Delete(old))
	_, err = old.Append(plain(1), AppendOptions{})
	wantError(t, err, kerr.UnknownTopicOrPartition)

	r.options.TopicID[0]++
	r.log, err = r.dir.Open(r.options)
	must(t, err)
	r.holds(0)
	r.append(build(nil, 300, 5))
	must(t, r.dir.Delete(old)) // again, which must not hit its successor
	r.settle()
	r.dir.files.CloseIdle()
	r.dir.files.CloseIdle()

	got := make([]byte, slice.Records.Len())
	must(t, slice.Records.ReadInto(got))
	if !bytes.Equal(got, want) {
		t.Error("the range has other bytes than when it was made")
	}
	slice.Records.Release()
	r.settle()
	equal(t, "files of the old topic", len(filesUnder(r.fs, "data/orders-0.")), 0)
	r.holdsAll()
}

func TestLongestTopicNameCanBeDeleted(t *testing.T) {
	path := t.TempDir()
	dir, err := OpenDir(DirOptions{Path: path})
	must(t, err)
	l, err := dir.Open(Options{Topic: strings.Repeat("n", 249), Partition: 99_999, Config: defaults()})
	must(t, err)
	_, err = l.Append(plain(1), AppendOptions{})
	must(t, err)
	must(t, dir.Delete(l))
	must(t, dir.Close())
	entries, err := os.ReadDir(path)
	must(t, err)
	for _, entry := range entries {
		if entry.IsDir() {
			t.Errorf("%s is left", entry.Name())
		}
	}
}

func TestStraysAreDeletedAndOtherFilesKept(t *testing.T) {
	r := newRig(t, small()).fill(2)
	for _, topic := range []string{"gone", "lost"} {
		l, err := r.dir.Open(Options{Topic: topic, Config: small()})
		must(t, err)
		_, err = l.Append(plain(1), AppendOptions{})
		must(t, err)
	}
	fs := remove(r.closed(), "data/lost-0")
	must(t, fs.Mkdir("data/backup-1"))
	kept := []string{"data/backup-1/orders.tar", "data/metadata.db"}
	for _, path := range kept {
		fs.Tamper(path, []byte("x"))
	}
	r = r.on(fs)
	must(t, r.dir.DeleteStrays())
	r.holdsAll()
	files := r.closed().Files()
	equal(t, "files of the stray", len(filesUnder(fs, "data/gone")), 0)
	equal(t, "recovery points", string(files["data/"+checkpoint.RecoveryPointsFile]), "0\n1\norders 0 2\n")
	for _, path := range kept {
		equal(t, path, string(files[path]), "x")
	}
	backup, err := r.on(fs).dir.Open(Options{Topic: "backup", Partition: 1})
	must(t, err)
	wantMessage(t, backup.Err(), "none of a log")
}

func TestOpenRefusesMisuse(t *testing.T) {
	r := newRig(t, defaults())
	_, err := r.dir.Open(r.options)
	wantMessage(t, err, "already open")
	_, err = r.dir.Open(Options{Topic: "../up"})
	wantMessage(t, err, "cannot name a folder")
	r.closed()
	_, err = r.dir.Open(Options{Topic: "late"})
	wantError(t, err, kerr.NotLeaderForPartition)
	_, err = r.try(plain(1))
	wantError(t, err, kerr.NotLeaderForPartition)
}

func TestManyLogsShareFewDescriptors(t *testing.T) {
	r := newRig(t, defaults())
	var held []Slice
	for i := range int32(300) {
		l, err := r.dir.Open(Options{Topic: "many", Partition: i, Config: defaults()})
		must(t, err)
		_, err = l.Append(plain(int64(i)), AppendOptions{})
		must(t, err)
		slice, err := l.Read(one(0))
		must(t, err)
		held = append(held, slice)
	}
	for i, slice := range held {
		b := plain(0)
		must(t, slice.Records.ReadInto(b))
		equal(t, "timestamp", b.MaxTimestamp(), int64(i))
		slice.Records.Release()
	}
	open, most := r.closed().Descriptors()
	equal(t, "descriptors left", open, 0)
	equal(t, "most descriptors", most, 4)
}

func TestPowerCutNeverLeavesAHalfRemovedFolderUnderItsName(t *testing.T) {
	before := withTail(t)
	must(t, before.dir.Delete(before.log))
	before.settle()
	for seed := range uint64(30) {
		before.on(before.fs.PowerCut(seed)).holds(0)
	}
}
