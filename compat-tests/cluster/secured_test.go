//go:build compat && slow

package cluster

import (
	"crypto/x509/pkix"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/auth/throwaway"
	"github.com/klamm/klamm/internal/zktest"
)

// Every password ends in this, so that one search finds any of them.
const secret = "-s3cret"

func scramEntry(password string) string {
	return fmt.Sprintf(`org.apache.kafka.common.security.scram.ScramLoginModule required username="broker" password=%q `+
		`user_broker=%[1]q user_alice=%q;`, password, "alice"+secret)
}

// secured is a cluster with SASL_SSL on its one listener, and TLS, a login and ACLs in ZooKeeper.
func secured(t *testing.T) harness.ClusterOptions {
	authority, dir := throwaway.NewAuthority(), t.TempDir()
	id := authority.Issue(pkix.Name{CommonName: "server"})
	keys, trust := filepath.Join(dir, "keys.pem"), filepath.Join(dir, "trust.pem")
	must(t, os.WriteFile(keys, []byte(id.KeyPEM()+id.CertificatePEM()), 0o600))
	must(t, os.WriteFile(trust, []byte(authority.CertificatePEM()), 0o600))
	return harness.ClusterOptions{
		Kind:         harness.Klamm,
		ZooKeeperTLS: &zktest.TLS{KeyStore: keys, TrustStore: trust},
		Login: []kgo.Opt{
			kgo.DialTLSConfig(authority.ClientConfig()), kgo.SASL(scram.Auth{User: "alice", Pass: "alice" + secret}.AsSha512Mechanism()),
		},
		Settings: map[string]string{
			"min.insync.replicas":                  "2",
			"listener.security.protocol.map":       "PLAINTEXT:SASL_SSL", // --listen gives its listener that name
			"inter.broker.listener.name":           "PLAINTEXT",
			"ssl.keystore.type":                    "PEM",
			"ssl.keystore.location":                keys,
			"ssl.truststore.type":                  "PEM",
			"ssl.truststore.location":              trust,
			"sasl.enabled.mechanisms":              "SCRAM-SHA-512",
			"sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
			"sasl.jaas.config":                     scramEntry("broker" + secret),
			"zookeeper.ssl.client.enable":          "true",
			"zookeeper.ssl.keystore.location":      keys,
			"zookeeper.ssl.truststore.location":    trust,
			"zookeeper.set.acl":                    "true",
			"klamm.zookeeper.username":             "klamm",
			"klamm.zookeeper.password":             "zookeeper" + secret,
		},
	}
}

func changed(settings, changes map[string]string) map[string]string {
	settings = maps.Clone(settings)
	maps.Copy(settings, changes)
	return settings
}

func keepsSecrets(t *testing.T, brokers ...*harness.Broker) {
	t.Helper()
	for _, b := range brokers {
		if log := b.Log(); log == "" || strings.Contains(log, secret) {
			t.Errorf("broker %d's log is empty or holds a password:\n%s", b.ID, log)
		}
	}
}

// send writes a hundred more records with acks=all, and returns the values so far.
func send(t *testing.T, producer *kgo.Client, sent []string) []string {
	t.Helper()
	var records []*kgo.Record
	for range 100 {
		sent = append(sent, fmt.Sprint(len(sent)))
		records = append(records, &kgo.Record{Topic: orders, Value: []byte(sent[len(sent)-1])})
	}
	must(t, producer.ProduceSync(harness.Context(t), records...).FirstErr())
	return sent
}

func TestASecuredClusterSurvivesTheKillOfALeader(t *testing.T) {
	c := serve(t, secured(t))
	c.create(orders, 1, 3)
	producer := c.Client(t)
	sent := send(t, producer, nil)
	c.awaitSameReplicas(orders)

	leader := c.Broker(c.partitions(orders)[0].Leader)
	leader.Kill()
	sent = send(t, producer, sent)
	c.await(orders, without(leader))
	must(t, leader.Restart())
	c.awaitInSync()
	c.awaitSameReplicas(orders)
	c.holds(orders, sent...)
	keepsSecrets(t, c.Brokers...)
}

func TestABrokerWithAWrongPasswordGetsNoRecords(t *testing.T) {
	options := secured(t)
	c := serve(t, options)
	c.create(orders, 1, 3)
	old := c.Broker(c.partitions(orders)[0].Replicas[2])
	must(t, old.Stop())
	producer := c.Client(t)
	sent := send(t, producer, nil)

	wrong := prepare(t, harness.Options{ID: old.ID, ZooKeeper: c.ZooKeeper.Connect(),
		Settings: changed(options.Settings, map[string]string{"sasl.jaas.config": scramEntry("wrong" + secret)})})
	must(t, wrong.Restart())
	harness.Eventually(t, func() error {
		if !strings.Contains(wrong.Log(), "refuses this broker's login") {
			return fmt.Errorf("no login is refused:\n%s", wrong.Log())
		}
		return nil
	})
	sent = send(t, producer, sent)
	c.await(orders, without(wrong))
	for path, data := range contents(t, wrong.DataDir) {
		if strings.HasSuffix(path, ".log") && data != "" {
			t.Errorf("the broker has fetched %s", path)
		}
	}
	c.holds(orders, sent...)
	keepsSecrets(t, append(slices.Clip(c.Brokers), wrong)...)
}

func TestWrongSettingsForZooKeeperStopTheStart(t *testing.T) {
	options := secured(t)
	options.Brokers = 1
	c := serve(t, options)
	unknown := filepath.Join(t.TempDir(), "unknown.pem")
	must(t, os.WriteFile(unknown, []byte(throwaway.NewAuthority().CertificatePEM()), 0o600))
	for reason, changes := range map[string]map[string]string{
		"ACLs shut this broker out":    {"klamm.zookeeper.password": "wrong" + secret},
		"needs zookeeper.set.acl=true": {"zookeeper.set.acl": "false"},
		"is not trusted":               {"zookeeper.ssl.truststore.location": unknown, "zookeeper.connection.timeout.ms": "3000"},
		"missing.jks":                  {"zookeeper.ssl.keystore.location": "missing.jks", "zookeeper.ssl.keystore.password": "store" + secret},
		"go together":                  {"klamm.zookeeper.username": ""},
		`"zookeeper.ssl.crl.enable" cannot be honoured`: {"zookeeper.ssl.crl.enable": "true"},
	} {
		b := prepare(t, harness.Options{ID: 2, ZooKeeper: c.ZooKeeper.Connect(), Settings: changed(options.Settings, changes)})
		refusesToStart(t, b, reason)
		keepsSecrets(t, b)
	}
}
