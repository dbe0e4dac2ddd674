//go:build compat

package containers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.yaml.in/yaml/v3"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/proctest"
	"github.com/klamm/klamm/internal/zktest"
)

type composeFile struct {
	Services struct {
		Kafka struct {
			Environment any
			Configs     []struct{ Source, Target string }
		}
	}
	Configs map[string]struct{ Content string }
	Expect  struct {
		ID         int32
		Cluster    string
		Partitions int
		Listeners  []listener
	} `yaml:"x-expect"`
}

type listener struct {
	Told  string
	TLS   bool
	Login []string // the mechanism, the user and the password
}

func TestComposeEnvironmentServesAClientOnEveryListener(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yml")
	if err != nil || len(files) != 8 {
		t.Fatal(files, err)
	}
	zookeeper := zktest.Serve(t, 1)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			compose := load(t, file, root, zookeeper.Connect()+"/"+filepath.Base(file))
			authority := mountKeys(t, root)
			for _, c := range compose.Services.Kafka.Configs {
				write(t, filepath.Join(root, strings.TrimPrefix(c.Target, root)), compose.Configs[c.Source].Content)
			}
			in := func(args ...string) harness.Command {
				command := harness.KlammCommand(t, args...)
				command.Env = append(variables(compose.Services.Kafka.Environment), "KLAMM_IMAGE_ROOT="+root)
				return command
			}

			harness.Run(t, in("config", "check"))
			opened, err := harness.Background(t, in("serve")).AwaitLine(harness.Context(t), harness.ReadyPrefix)
			must(t, err)
			harness.Run(t, in("health"))
			if strings.Count(opened, ",")+1 != len(compose.Expect.Listeners) {
				t.Errorf("it listens on %s, want %v", opened, compose.Expect.Listeners)
			}
			for _, l := range compose.Expect.Listeners {
				got, err := kadm.NewClient(roundTrip(t, l.options(authority)...)).Metadata(harness.Context(t), "orders")
				must(t, err)
				want, b := compose.Expect, got.Brokers[0]
				if b.NodeID != want.ID || fmt.Sprint(b.Host, ":", b.Port) != l.Told || want.Cluster != "" && got.Cluster != want.Cluster ||
					len(got.Topics["orders"].Partitions) != max(want.Partitions, 1) {
					t.Errorf("at %s the client is told %+v, want %+v", l.Told, got, want)
				}
			}
		})
	}
}

// load reads a file as if its container had a network and a file system of its own.
func load(t *testing.T, file, root, zookeeper string) (compose composeFile) {
	text, err := os.ReadFile(file)
	must(t, err)
	moves := []string{"zookeeper:2181", zookeeper, "/etc/kafka/", root + "/etc/kafka/"}
	ports := []string{"29092", "9092", "9093", "9094"}
	free, err := proctest.FreeAddrs(len(ports))
	must(t, err)
	for i, port := range ports {
		moves = append(moves, port, strings.TrimPrefix(free[i], "127.0.0.1:"))
	}
	must(t, yaml.Unmarshal([]byte(strings.NewReplacer(moves...).Replace(string(text))), &compose))
	return compose
}

func variables(environment any) (all []string) {
	list, _ := environment.([]any)
	for _, entry := range list {
		all = append(all, fmt.Sprint(entry))
	}
	named, _ := environment.(map[string]any)
	for name, value := range named {
		all = append(all, fmt.Sprint(name, "=", value))
	}
	return all
}

// mountKeys puts keys where the images of Confluent and Bitnami look for them, and returns their authority.
func mountKeys(t *testing.T, root string) throwaway.Identity {
	authority := throwaway.NewAuthority()
	broker := authority.Issue(pkix.Name{CommonName: "kafka"})
	store, err := pkcs12.Modern.Encode(broker.Key, broker.Certificate, []*x509.Certificate{authority.Certificate}, "changeit")
	must(t, err)
	for path, content := range map[string]string{
		"etc/kafka/secrets/broker.p12":                        string(store),
		"etc/kafka/secrets/password":                          "changeit\n",
		"opt/bitnami/kafka/config/certs/kafka.keystore.key":   broker.KeyPEM(),
		"opt/bitnami/kafka/config/certs/kafka.keystore.pem":   broker.CertificatePEM(),
		"opt/bitnami/kafka/config/certs/kafka.truststore.pem": authority.CertificatePEM(),
	} {
		write(t, filepath.Join(root, path), content)
	}
	return authority
}

// options are those of a client on the compose network, where the host kafka is this one.
func (l listener) options(authority throwaway.Identity) []kgo.Opt {
	options := []kgo.Opt{kgo.SeedBrokers(l.Told), kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(addr)
		conn, err := new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
		if err != nil || !l.TLS {
			return conn, err
		}
		config := authority.ClientConfig()
		config.ServerName = "localhost"
		return tls.Client(conn, config), nil
	})}
	switch {
	case l.Login == nil:
		return options
	case l.Login[0] == "PLAIN":
		return append(options, kgo.SASL(plain.Auth{User: l.Login[1], Pass: l.Login[2]}.AsMechanism()))
	}
	return append(options, kgo.SASL(scram.Auth{User: l.Login[1], Pass: l.Login[2]}.AsSha512Mechanism()))
}
