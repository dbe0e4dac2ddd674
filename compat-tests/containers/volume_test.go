//go:build compat && slow

package containers

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

func TestVolumeOfKafkaIsLeftAsItIsAndTheRecipeCopiesIt(t *testing.T) {
	kafka := harness.ServeKind(t, harness.Kafka, map[string]string{"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1"})
	roundTrip(t, kgo.SeedBrokers(kafka.Addr)).Close()
	produce := harness.KlammCommand(t, "produce", "prices", "-b", kafka.Addr)
	produce.Stdin = strings.NewReader("1\n2\n3\n")
	harness.Run(t, produce)
	harness.Run(t, harness.KlammCommand(t, "consume", "prices", "--group", "billing", "--to-end", "-b", kafka.Addr))
	must(t, kafka.Stop())

	before := fingerprints(t, kafka.DataDir)
	output, err := harness.KlammCommand(t, "serve", "--listen", "localhost:0", "--data-dir", kafka.DataDir).Run(harness.Context(t))
	if err == nil || !regexp.MustCompile("Apache Kafka wrote it.*another folder.*MirrorMaker 2").MatchString(output.Stderr) {
		t.Errorf("got %v\n%s", err, output.Stderr)
	}
	harness.Run(t, harness.KlammCommand(t, "log", "verify", kafka.DataDir))
	if after := fingerprints(t, kafka.DataDir); !maps.Equal(before, after) {
		t.Fatalf("the folder was\n%v\nand is\n%v", before, after)
	}

	must(t, kafka.Restart())
	broker := harness.ServeKind(t, harness.Klamm, nil)
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "containers.md"))
	must(t, err)
	recipe := regexp.MustCompile("(?s)```properties\n(clusters=.*?)```").FindStringSubmatch(string(page))[1]
	file := filepath.Join(t.TempDir(), "mirror.properties")
	write(t, file, strings.NewReplacer("localhost:9092", kafka.Addr, "localhost:9192", broker.Addr).Replace(recipe)+"klamm.plugin.discovery=service_load\n")
	harness.Background(t, harness.Command{Name: "java", Args: slices.Concat(proctest.QuickJVM,
		[]string{"-cp", proctest.InTools("connect/*"), "org.apache.kafka.connect.mirror.MirrorMaker", file})})

	await := func(pattern string, args ...string) {
		harness.Eventually(t, func() error {
			output, err := harness.KlammCommand(t, append(args, "-b", broker.Addr)...).Run(harness.Context(t))
			if err == nil && !regexp.MustCompile(pattern).MatchString(output.Stdout) {
				return fmt.Errorf("%v printed %q", args, output.Stdout)
			}
			return err
		})
	}
	await(`\A1\n2\n3\n\z`, "consume", "prices", "--to-end")
	await(`\A\w+\n\z`, "consume", "orders", "--to-end")
	await(`prices +0 +3 +3 +0`, "group", "describe", "billing")
}

// fingerprints tells the mode, the time and the content of everything in a folder.
func fingerprints(t *testing.T, folder string) map[string]string {
	all := map[string]string{}
	must(t, filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		sum := sha256.New()
		if err == nil && !info.IsDir() {
			file, err := os.Open(path)
			must(t, err)
			defer file.Close()
			_, err = io.Copy(sum, file)
			must(t, err)
		}
		if err == nil {
			all[path] = fmt.Sprintf("%v %v %x", info.Mode(), info.ModTime(), sum.Sum(nil))
		}
		return err
	}))
	return all
}
