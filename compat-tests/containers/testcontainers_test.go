//go:build compat && slow

package containers

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// startSequence is how one of Testcontainers' Kafka modules starts a container.
type startSequence struct {
	module    string
	variables []string
	script    string
	awaits    string // a line of the output; empty for the health check
	addr      string
	login     []kgo.Opt
}

var (
	everyModule = []string{
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT", "KAFKA_INTER_BROKER_LISTENER_NAME=BROKER",
		"KAFKA_BROKER_ID=1", "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1", "KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS=1",
		"KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807", "KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0",
	}
	onZooKeeper = append(slices.Clone(everyModule), "KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092")
	onKRaft     = append(slices.Clone(everyModule), "KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094",
		"KAFKA_NODE_ID=1", "KAFKA_PROCESS_ROLES=broker,controller", "KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:9094",
		"KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER")
)

// The steps that the modules' scripts are made of.
const (
	advertise = `export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:9093,BROKER://$(hostname -i | cut -d' ' -f1):9092
`
	startZooKeeper = `printf 'clientPort=2181\ndataDir=/var/lib/zookeeper/data\n' >zookeeper.properties
zookeeper-server-start zookeeper.properties &
export KAFKA_ZOOKEEPER_CONNECT=localhost:2181
`
	editScripts = `set -e
sed -i /KAFKA_ZOOKEEPER_CONNECT/d /etc/confluent/docker/configure
echo "kafka-storage format --ignore-formatted -t $(kafka-storage random-uuid) -c /etc/kafka/kafka.properties $USERS" >>/etc/confluent/docker/configure
echo >/etc/confluent/docker/ensure
`
	launch = `. /etc/confluent/docker/bash-config
/etc/confluent/docker/configure
/etc/confluent/docker/launch`
)

const running, started = "Transitioning from RECOVERY to RUNNING", "[KafkaServer id=1] started"

var startSequences = []startSequence{
	{
		module: "Java, as apache/kafka", awaits: running, addr: "localhost:9092",
		variables: append(slices.Clone(onKRaft), "CLUSTER_ID=4L6g3nShT-eMCtK--X86sw",
			"KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093,CONTROLLER://0.0.0.0:9094"),
		script: "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:9092,BROKER://$(hostname):9093\n/etc/kafka/docker/run",
	},
	{module: "Java, with ZooKeeper", awaits: started, addr: "localhost:9093", variables: onZooKeeper, script: startZooKeeper + advertise + "/etc/confluent/docker/run"},
	{
		module: "Go", awaits: running, addr: "localhost:9093", script: advertise + editScripts + launch,
		variables: append(slices.Clone(onKRaft), "KAFKA_REST_BOOTSTRAP_SERVERS=PLAINTEXT://0.0.0.0:9093"),
	},
	{module: "Python, with ZooKeeper", awaits: started, addr: "localhost:9093", variables: onZooKeeper, script: startZooKeeper + advertise + launch},
	{module: "Python, with KRaft", awaits: "Kafka Server started", addr: "localhost:9093", variables: onKRaft, script: editScripts + advertise + launch},
	{module: "Node, with ZooKeeper", addr: "localhost:9093", variables: onZooKeeper, script: advertise + startZooKeeper + "/etc/confluent/docker/run"},
	{
		module: "Node, with KRaft and SCRAM", addr: "localhost:9095",
		login: []kgo.Opt{kgo.SASL(scram.Auth{User: "app", Pass: "secret"}.AsSha512Mechanism())},
		variables: append(slices.Clone(onKRaft), "KAFKA_SASL_ENABLED_MECHANISMS=SCRAM-SHA-512",
			"KAFKA_LISTENERS=SECURE://0.0.0.0:9095,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094",
			"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,SECURE:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
			"KAFKA_LISTENER_NAME_SECURE_SCRAM-SHA-512_SASL_JAAS_CONFIG=org.apache.kafka.common.security.scram.ScramLoginModule required;"),
		script: `export KAFKA_ADVERTISED_LISTENERS=SECURE://localhost:9095,BROKER://localhost:9092
USERS="--add-scram 'SCRAM-SHA-512=[name=app,password=secret]'"
` + editScripts + "/etc/confluent/docker/run",
	},
}
