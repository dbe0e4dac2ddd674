"""The driver for confluent-kafka, which wraps librdkafka, as docs/drivers.md specifies."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib.metadata import version
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    ResourceType,
)
from conversation import (
    EARLIEST,
    LATEST,
    UNSET,
    Json,
    consumed,
    decode,
    headers_of,
    position,
    security_protocol,
    serve,
    translate,
)

FEATURES = """produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
    idempotence transactions transactional_offsets assign subscribe seek commit auto_commit read_committed
    range roundrobin cooperative-sticky static_membership consumer_protocol
    metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
    list_groups group_offsets delete_group
    tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER reauthentication"""

COMMON_SETTINGS = {
    "client_id": "client.id",
    "max_record_bytes": "message.max.bytes",
    "ca_file": "ssl.ca.location",
    "certificate_file": "ssl.certificate.location",
    "key_file": "ssl.key.location",
    "sasl_mechanism": "sasl.mechanism",
    "username": "sasl.username",
    "password": "sasl.password",
}
PRODUCER_SETTINGS = {
    "acks": "acks",
    "compression": "compression.type",
    "idempotent": "enable.idempotence",
    "transactional_id": "transactional.id",
    "give_up_ms": "message.timeout.ms",
}
CONSUMER_SETTINGS = {
    "group": "group.id",
    "offset_reset": "auto.offset.reset",
    "auto_commit": "enable.auto.commit",
    "isolation": "isolation.level",
    "assignor": "partition.assignment.strategy",
    "group_protocol": "group.protocol",
    "instance_id": "group.instance.id",
    "session_timeout_ms": "session.timeout.ms",
    "heartbeat_ms": "heartbeat.interval.ms",
}
CONSUMER_DEFAULTS = {"enable.auto.commit": False, "auto.commit.interval.ms": 200, "fetch.wait.max.ms": 250}
RECORDS_PER_POLL = 500
TOKEN_SECONDS = 3600


class Client:
    producer: Producer
    consumer: Consumer
    admin: AdminClient
    role: str

    def do(self, r: Json) -> Json | None:
        match r["op"]:
            case "open":
                self.open(r["role"], r["bootstrap"], r["settings"])
            case "close":
                if self.role in ("consumer", "processor"):
                    self.consumer.close()
            case "produce":
                return {"positions": self.produce(r["records"])}
            case "begin_transaction":
                self.producer.begin_transaction()
            case "commit_transaction":
                if self.role == "processor":
                    group = self.consumer.consumer_group_metadata()
                    retry(lambda: self.producer.send_offsets_to_transaction(partitions(r), group))
                retry(self.producer.commit_transaction)
            case "abort_transaction":
                retry(self.producer.abort_transaction)
            case "assign":
                self.consumer.assign(partitions(r))
            case "subscribe":
                self.consumer.subscribe(r["topics"])
            case "poll":
                return {"records": self.poll(r["timeout_ms"] / 1000)}
            case "seek":
                for partition in partitions(r):
                    self.consumer.seek(partition)
            case "commit":
                check(self.consumer.commit(offsets=partitions(r), asynchronous=False))
            case _:
                return administer(self.admin, r)
        return None

    def open(self, role: str, bootstrap: str, settings: Json) -> None:
        self.role = role
        common = {"bootstrap.servers": bootstrap} | translate(settings, COMMON_SETTINGS)
        common["security.protocol"] = security_protocol(settings)
        if "token" in settings:
            common["oauth_cb"] = lambda _: (settings["token"], time.time() + TOKEN_SECONDS)
        if role == "admin":
            self.admin = AdminClient(common)
        if role in ("consumer", "processor"):
            self.consumer = Consumer(common | CONSUMER_DEFAULTS | translate(settings, CONSUMER_SETTINGS))
        if role in ("producer", "processor"):
            self.producer = Producer(common | translate(settings, PRODUCER_SETTINGS))
            if "transactional_id" in settings:
                retry(self.producer.init_transactions)

    def produce(self, records: list[Json]) -> list[Json]:
        reports: list[Future[Message]] = []
        for r in records:
            report: Future[Message] = Future()
            reports.append(report)
            self.producer.produce(
                r["topic"],
                key=decode(r["key"]),
                value=decode(r["value"]),
                headers=headers_of(r),
                partition=r["partition"],
                timestamp=0 if r["timestamp"] == UNSET else r["timestamp"],
                on_delivery=settle(report),
            )
        self.producer.flush()
        return [position_of(report.result()) for report in reports]

    def poll(self, timeout: float) -> list[Json]:
        records = []
        for m in self.consumer.consume(RECORDS_PER_POLL, timeout):
            if (error := m.error()) is None:
                records.append(consumed(position_of(m), m.timestamp()[1], m.key(), m.value(), m.headers() or []))
            elif error.fatal():
                raise KafkaException(error)
            else:
                print(error, file=sys.stderr)  # librdkafka recovers from all that it does not call fatal
        return records


def administer(admin: AdminClient, r: Json) -> Json | None:
    match r["op"]:
        case "metadata":
            return {"leaders": leaders(admin, r["topic"])}
        case "list_offsets":
            ends = {EARLIEST: OffsetSpec.earliest(), LATEST: OffsetSpec.latest()}
            spec = ends.get(r["timestamp"]) or OffsetSpec.for_timestamp(r["timestamp"])
            count = len(leaders(admin, r["topic"]))
            found = admin.list_offsets({TopicPartition(r["topic"], p): spec for p in range(count)})
            return {"positions": [position(p.topic, p.partition, f.result().offset) for p, f in found.items()]}
        case "create_topic":
            wait(admin.create_topics([NewTopic(r["topic"], r["count"], r["replicas"], config=r.get("configs", {}))]))
        case "delete_topic":
            wait(admin.delete_topics([r["topic"]]))
        case "create_partitions":
            wait(admin.create_partitions([NewPartitions(r["topic"], r["count"])]))
        case "describe_configs":
            [configs] = wait(admin.describe_configs([ConfigResource(ResourceType.TOPIC, r["topic"])]))
            return {"configs": {name: entry.value for name, entry in configs.items()}}
        case "alter_configs":
            changes = [ConfigEntry(k, v, incremental_operation=AlterConfigOpType.SET) for k, v in r["configs"].items()]
            topic = ConfigResource(ResourceType.TOPIC, r["topic"], incremental_configs=changes)
            wait(admin.incremental_alter_configs([topic]))
        case "delete_records":
            wait(admin.delete_records(partitions(r)))
        case "list_groups":
            listed = admin.list_consumer_groups().result()
            if listed.errors:
                raise KafkaException(listed.errors[0])
            return {"groups": [group.group_id for group in listed.valid]}
        case "group_offsets":
            [group] = wait(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(r["group"])]))
            check(group.topic_partitions)
            return {"positions": [position(p.topic, p.partition, p.offset) for p in group.topic_partitions]}
        case "delete_group":
            wait(admin.delete_consumer_groups([r["group"]]))
        case op:
            return {"unsupported": f"the driver does not know {op}"}
    return None


def leaders(admin: AdminClient, name: str) -> list[int]:
    topic = admin.list_topics(name).topics[name]
    if topic.error:
        raise KafkaException(topic.error)
    return [topic.partitions[p].leader for p in sorted(topic.partitions)]


def partitions(r: Json) -> list[TopicPartition]:
    return [TopicPartition(p["topic"], p["partition"], p["offset"]) for p in r["positions"]]


def position_of(message: Message) -> Json:
    return position(message.topic(), message.partition(), message.offset())


def settle(report: Future[Message]) -> Callable[[object, Message], None]:
    return lambda error, message: report.set_exception(KafkaException(error)) if error else report.set_result(message)


def check(results: list[TopicPartition]) -> None:
    for result in results:
        if result.error:
            raise KafkaException(result.error)


def wait(futures: dict[Any, Future[Any]]) -> list[Any]:
    return [future.result() for future in futures.values()]


def retry(call: Callable[[], object]) -> None:
    """Repeats a transactional call, as librdkafka asks of the application."""
    while True:
        try:
            call()
            return
        except KafkaException as error:
            if not error.args[0].retriable():
                raise


if __name__ == "__main__":
    serve("confluent-kafka", version("confluent-kafka"), FEATURES, Client().do)
