package dialect

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func read(t *testing.T, environ ...string) *Setup {
	t.Helper()
	s, err := Read(Sources{Environ: environ})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestVariablesBecomeSettings(t *testing.T) {
	type settings = map[string]string
	for name, c := range map[string]struct {
		environ string
		want    settings
	}{
		"escapes":                   {"KAFKA_A_B__C___D=1", settings{"a.b_c-d": "1"}},
		"the plain form wins":       {"KAFKA_CFG_LISTENERS=A://:1 KAFKA_CFG_NUM_PARTITIONS=2 KAFKA_NUM_PARTITIONS=3", settings{"listeners": "A://:1", "num.partitions": "3"}},
		"an irregular alias":        {"KAFKA_MAX_MESSAGE_BYTES=5", settings{"message.max.bytes": "5"}},
		"Java's and Kubernetes's":   {"KAFKA_HEAP_OPTS=-Xmx1G KAFKA_PORT=tcp://10.0.0.1:9092 KAFKA_SERVICE_HOST=10.0.0.1 PATH=/bin", settings{}},
		"an empty number":           {"KAFKA_NUM_PARTITIONS=", settings{}},
		"an id to be assigned":      {"KAFKA_BROKER_ID=-1", settings{}},
		"a JAAS file":               {"KAFKA_OPTS=-Djava.security.auth.login.config=/a.conf", settings{"klamm.jaas.file": "/a.conf"}},
		"a cluster id":              {"CLUSTER_ID=abc", settings{"klamm.cluster.id": "abc"}},
		"listeners from those told": {"KAFKA_ADVERTISED_LISTENERS=A://kafka:1,B://localhost:2,", settings{"advertised.listeners": "A://kafka:1,B://localhost:2", "listeners": "A://:1,B://:2"}},
		"a host and a port": {
			"KAFKA_ADVERTISED_HOST_NAME=kafka KAFKA_ADVERTISED_PORT=1 KAFKA_PORT=2",
			settings{"advertised.listeners": "PLAINTEXT://kafka:1", "listeners": "PLAINTEXT://:2"},
		},
		"a command's output": {
			"HOSTNAME_VALUE=box KAFKA_LISTENERS=A://:1 KAFKA_ADVERTISED_LISTENERS=A://_{HOSTNAME_COMMAND}:1",
			settings{"advertised.listeners": "A://box:1", "listeners": "A://:1"},
		},
		"an underscore in a listener's name": {
			"KAFKA_LISTENERS=MY_SSL://:1 KAFKA_LISTENER_NAME_MY_SSL_SSL_CLIENT_AUTH=none",
			settings{"listeners": "MY_SSL://:1", "listener.name.my_ssl.ssl.client.auth": "none"},
		},
		"a node that is its own quorum": {
			"KAFKA_NODE_ID=0 KAFKA_PROCESS_ROLES=Controller,Broker KAFKA_CONTROLLER_QUORUM_VOTERS=0@kafka:2 KAFKA_CONTROLLER_LISTENER_NAMES=C " +
				"KAFKA_LISTENERS=A://:1,C://:2",
			settings{"node.id": "0", "listeners": "A://:1"},
		},
		"the one voter, beside brokers that were given a ZooKeeper": {
			"KAFKA_PROCESS_ROLES=broker,controller KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:1 KAFKA_ZOOKEEPER_CONNECT=zk:2181",
			settings{"zookeeper.connect": "zk:2181"},
		},
		"a variable of Bitnami's in another's file": {
			"ALLOW_PLAINTEXT_LISTENER=yes KAFKA_ADVERTISED_LISTENERS=A://kafka:1", settings{"advertised.listeners": "A://kafka:1", "listeners": "A://:1"},
		},
		"a host beside listeners": {
			"KAFKA_ADVERTISED_HOST_NAME=box KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092",
			settings{"advertised.listeners": "PLAINTEXT://box:9092", "listeners": "PLAINTEXT://0.0.0.0:9092"},
		},
		"several voters and a ZooKeeper": {
			"KAFKA_PROCESS_ROLES=broker,controller KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:1,2@b:1 KAFKA_ZOOKEEPER_CONNECT=zk:2181",
			settings{"zookeeper.connect": "zk:2181"},
		},
	} {
		s := read(t, strings.Fields(c.environ)...)
		if got := s.Settings(); !maps.Equal(got, c.want) || s.Err() != nil {
			t.Errorf("%s: got %v, %v; want %v", name, got, s.Err(), c.want)
		}
	}
}

func TestANodeOfALargerQuorumIsRefused(t *testing.T) {
	for _, environ := range []string{
		"KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:1,2@b:1,3@c:1",
		"KAFKA_CFG_NODE_ID=2 KAFKA_CFG_CONTROLLER_QUORUM_VOTERS=1@a:1",
		"KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS=192.0.2.77:9093",
		"KAFKA_PROCESS_ROLES=broker",
		"KAFKA_PROCESS_ROLES=controller KAFKA_ZOOKEEPER_CONNECT=zk:2181",
	} {
		err := read(t, strings.Fields(environ)...).Err()
		if err == nil || !strings.Contains(err.Error(), "--zookeeper") || !strings.Contains(err.Error(), "klamm dev --brokers") {
			t.Errorf("%s: got %v", environ, err)
		}
	}
}

func TestARefusalNamesItsVariable(t *testing.T) {
	for _, variable := range []string{
		"KAFKA_NUM_PARTITIONS=many", "KAFKA_CREATE_TOPICS=a:none", "KAFKA_ZOOKEEPER_CONNECT=", "KAFKA_SSL_KEY_CREDENTIALS=missing",
	} {
		name, _, _ := strings.Cut(variable, "=")
		if err := read(t, variable).Err(); err == nil || !strings.HasPrefix(err.Error(), name+": ") {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

func TestTopicsAreListedWithAnySeparator(t *testing.T) {
	want := []Topic{{"a", 1, 3, nil}, {"b", 2, 1, map[string]string{"cleanup.policy": "compact"}}}
	for _, environ := range [][]string{
		{"KAFKA_CREATE_TOPICS=a:1:3, b:2:1:Compact,"},
		{"KAFKA_CREATE_TOPICS=a:1:3\r\nb:2:1:compact\n", "KAFKA_CREATE_TOPICS_SEPARATOR=\n"},
		{"KAFKA_CREATE_TOPICS=a:1:3;b:2:1:compact", "KAFKA_CREATE_TOPICS_SEPARATOR=;"},
	} {
		if got := read(t, environ...).Topics; !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v", environ, got)
		}
	}
}

func TestAMountedFileCountsOnlyInTheImageAndLessThanVariables(t *testing.T) {
	root := t.TempDir()
	file := filepath.Join(root, "mnt/shared/config/server.properties")
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte("num.partitions = 2 \r\nbroker.rack=east\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := read(t, "KLAMM_IMAGE_ROOT="+root, "KAFKA_BROKER_RACK=west").Settings()
	if got["num.partitions"] != "2" || got["broker.rack"] != "west" || got["advertised.listeners"] != "PLAINTEXT://localhost:9092" {
		t.Errorf("in the image: %v", got)
	}
	if got := read(t).Settings(); len(got) > 0 {
		t.Errorf("outside it: %v", got)
	}
}

func TestBitnamisWellKnownUserIsAbsentBesideChosenOnes(t *testing.T) {
	const sasl = "KAFKA_CFG_LISTENERS=SASL_PLAINTEXT://:9092"
	if text := read(t, sasl).Settings()["sasl.jaas.config"]; !strings.Contains(text, `user_user="bitnami"`) {
		t.Errorf("by default: %s", text)
	}
	for _, own := range []string{"KAFKA_CLIENT_PASSWORD=chosen", "KAFKA_CFG_LISTENER_NAME_SASL_PLAINTEXT_PLAIN_SASL_JAAS_CONFIG=chosen"} {
		if text := read(t, sasl, own).Settings()["sasl.jaas.config"]; strings.Contains(text, "bitnami") {
			t.Errorf("with %s: %s", own, text)
		}
	}
	s := read(t, sasl, "KAFKA_CLIENT_USERS=alice;bob", "KAFKA_CLIENT_PASSWORDS=one;two")
	if text := s.Settings()["sasl.jaas.config"]; strings.Contains(text, "bitnami") || !strings.Contains(text, `user_bob="two"`) {
		t.Errorf("with users: %s", text)
	}
	for _, setting := range s.Report() {
		if strings.Contains(setting.Value+setting.Note, "two") {
			t.Errorf("the report shows a password: %v", setting)
		}
	}
}

func TestBitnamiDemandsCertificatesHoweverTheProtocolsAreSpaced(t *testing.T) {
	for _, protocols := range []string{"A:SSL", "b : plaintext, a : ssl"} {
		settings := read(t, "KAFKA_CFG_LISTENERS=A://:1", "KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP="+protocols).Settings()
		if got := settings["ssl.client.auth"]; got != "required" {
			t.Errorf("with %q, ssl.client.auth is %q", protocols, got)
		}
	}
}

func TestDataGoesWhereAVolumeIsMounted(t *testing.T) {
	for mount, want := range map[string]string{
		"/bitnami": "/bitnami/kafka/data", "/bitnami/kafka/config": "/var/lib/kafka/data", "/kafka": "/kafka/kafka-logs-box",
	} {
		root := t.TempDir()
		mounts := filepath.Join(root, "proc/self/mountinfo")
		if err := errors.Join(os.MkdirAll(filepath.Dir(mounts), 0o755), os.WriteFile(mounts, []byte("9 1 8:1 /volume "+mount+" rw\n"), 0o600)); err != nil {
			t.Fatal(err)
		}
		if got := read(t, "KLAMM_IMAGE_ROOT="+root, "HOSTNAME=box").Settings()["log.dirs"]; got != root+want {
			t.Errorf("with %s mounted: %s", mount, got)
		}
	}
}
