"""The driver for kafka-python, as docs/drivers.md specifies."""

import kafka
from conversation import Json, consumed, login_arguments, position, send_arguments, serve, translate
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.errors import KafkaError
from kafka.net.sasl.oauth import AbstractTokenProvider

FEATURES = """produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
    idempotence transactions transactional_offsets assign subscribe seek commit auto_commit read_committed
    range roundrobin sticky cooperative-sticky static_membership
    metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
    list_groups group_offsets delete_group
    tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER reauthentication"""

PRODUCER_SETTINGS = {
    "compression": "compression_type",
    "idempotent": "enable_idempotence",
    "transactional_id": "transactional_id",
    "max_record_bytes": "max_request_size",
    "give_up_ms": "max_block_ms",
}
CONSUMER_SETTINGS = {
    "group": "group_id",
    "offset_reset": "auto_offset_reset",
    "auto_commit": "enable_auto_commit",
    "isolation": "isolation_level",
    "instance_id": "group_instance_id",
    "session_timeout_ms": "session_timeout_ms",
    "heartbeat_ms": "heartbeat_interval_ms",
}
CONSUMER_DEFAULTS = {"enable_auto_commit": False, "auto_commit_interval_ms": 200, "fetch_max_wait_ms": 250}
ACKS: dict[str, Json] = {
    "0": {"acks": 0, "enable_idempotence": False},
    "1": {"acks": 1, "enable_idempotence": False},
    "all": {"acks": "all"},
}
ASSIGNORS = {
    "range": RangePartitionAssignor,
    "roundrobin": RoundRobinPartitionAssignor,
    "sticky": StickyPartitionAssignor,
    "cooperative-sticky": CooperativeStickyAssignor,
}


class GivenToken(AbstractTokenProvider):  # type: ignore[misc]  # the library has no types
    def __init__(self, value: str) -> None:
        self.value = value

    def token(self) -> str:
        return self.value


class Client:
    producer: KafkaProducer = None
    consumer: KafkaConsumer = None
    admin: KafkaAdminClient = None

    def do(self, r: Json) -> Json | None:
        match r["op"]:
            case "open":
                self.open(r["role"], r["bootstrap"], r["settings"])
            case "close":
                for client in filter(None, (self.producer, self.consumer, self.admin)):
                    client.close()
            case "produce":
                sent = [self.producer.send(**send_arguments(record)) for record in r["records"]]
                self.producer.flush()
                return {"positions": [position(m.topic, m.partition, m.offset) for m in (s.get() for s in sent)]}
            case "begin_transaction":
                self.producer.begin_transaction()
            case "commit_transaction":
                if self.consumer:
                    self.producer.send_offsets_to_transaction(commits(r), self.consumer.group_metadata())
                self.producer.commit_transaction()
            case "abort_transaction":
                self.producer.abort_transaction()
            case "assign":
                self.consumer.assign(list(offsets(r)))
                self.seek(r)
            case "subscribe":
                self.consumer.subscribe(r["topics"])
                # Metadata that comes after the first join starts a second,
                # whose assignment the library loses if a poll times out meanwhile.
                self.consumer.topics()
            case "poll":
                return {"records": self.poll(r["timeout_ms"])}
            case "seek":
                self.seek(r)
            case "commit":
                self.consumer.commit(commits(r))
            case _:
                return administer(self.admin, r)
        return None

    def open(self, role: str, bootstrap: str, settings: Json) -> None:
        common = {"bootstrap_servers": bootstrap.split(","), "client_id": settings["client_id"]}
        common |= login_arguments(settings) | translate(settings, {"give_up_ms": "bootstrap_timeout_ms"})
        if "token" in settings:
            common["sasl_oauth_token_provider"] = GivenToken(settings["token"])
        if role == "admin":
            self.admin = KafkaAdminClient(**common)
        if role in ("consumer", "processor"):
            options = common | CONSUMER_DEFAULTS | translate(settings, CONSUMER_SETTINGS)
            if "assignor" in settings:
                options["partition_assignment_strategy"] = [ASSIGNORS[settings["assignor"]]]
            self.consumer = KafkaConsumer(**options)
        if role in ("producer", "processor"):
            options = common | translate(settings, PRODUCER_SETTINGS)
            if "acks" in settings:
                options |= ACKS[settings["acks"]]
            self.producer = KafkaProducer(**options)
            if "transactional_id" in settings:
                self.producer.init_transactions()

    def poll(self, timeout_ms: int) -> list[Json]:
        return [
            consumed(position(m.topic, m.partition, m.offset), m.timestamp, m.key, m.value, m.headers)
            for batch in self.consumer.poll(timeout_ms).values()
            for m in batch
        ]

    def seek(self, r: Json) -> None:
        for partition, offset in offsets(r).items():
            self.consumer.seek(partition, offset)


def administer(admin: KafkaAdminClient, r: Json) -> Json | None:
    match r["op"]:
        case "metadata":
            return {"leaders": leaders(admin, r["topic"])}
        case "list_offsets":
            count = len(leaders(admin, r["topic"]))
            found = admin.list_partition_offsets({TopicPartition(r["topic"], p): r["timestamp"] for p in range(count)})
            return {"positions": [position(p.topic, p.partition, at.offset) for p, at in found.items()]}
        case "create_topic":
            topic = {"num_partitions": r["count"], "replication_factor": r["replicas"], "configs": r.get("configs", {})}
            admin.create_topics({r["topic"]: topic})
        case "delete_topic":
            admin.delete_topics([r["topic"]])
        case "create_partitions":
            admin.create_partitions({r["topic"]: r["count"]})
        case "describe_configs":
            configs = admin.describe_configs([ConfigResource("topic", r["topic"])])["topic"][r["topic"]]
            return {"configs": {name: entry["value"] for name, entry in configs.items()}}
        case "alter_configs":
            check(admin.alter_configs([ConfigResource("topic", r["topic"], r["configs"])])["topic"][r["topic"]])
        case "delete_records":
            admin.delete_records(offsets(r))
        case "list_groups":
            return {"groups": [group["group_id"] for group in admin.list_groups()]}
        case "group_offsets":
            found = admin.list_group_offsets(r["group"])[r["group"]]
            return {"positions": [position(p.topic, p.partition, at.offset) for p, at in found.items()]}
        case "delete_group":
            check(admin.delete_groups([r["group"]])[r["group"]])
        case op:
            return {"unsupported": f"the driver does not know {op}"}
    return None


def leaders(admin: KafkaAdminClient, name: str) -> list[int]:
    [topic] = admin.describe_topics([name])
    return [p["leader_id"] for p in sorted(topic["partitions"], key=lambda p: p["partition_index"])]


def offsets(r: Json) -> dict[TopicPartition, int]:
    return {TopicPartition(p["topic"], p["partition"]): p["offset"] for p in r["positions"]}


def commits(r: Json) -> dict[TopicPartition, OffsetAndMetadata]:
    return {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in offsets(r).items()}


def check(result: str) -> None:
    if result != "OK":
        raise KafkaError(result)


if __name__ == "__main__":
    serve("kafka-python", kafka.__version__, FEATURES, Client().do)
