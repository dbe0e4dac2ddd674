"""The driver for aiokafka, as docs/drivers.md specifies."""

import asyncio
import threading

import aiokafka
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.abc import AbstractTokenProvider
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.errors import for_code
from conversation import EARLIEST, LATEST, Json, consumed, login_arguments, position, send_arguments, serve, translate

FEATURES = """produce delivery_reports explicit_partition acks gzip snappy lz4 zstd headers timestamps
    idempotence transactions transactional_offsets assign subscribe seek commit auto_commit read_committed
    range roundrobin sticky static_membership
    metadata list_offsets create_topic delete_topic create_partitions describe_configs alter_configs delete_records
    list_groups group_offsets
    tls client_certificate PLAIN SCRAM-SHA-256 SCRAM-SHA-512 OAUTHBEARER"""

PRODUCER_SETTINGS = {
    "compression": "compression_type",
    "idempotent": "enable_idempotence",
    "transactional_id": "transactional_id",
    "max_record_bytes": "max_request_size",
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
ACKS = {"0": 0, "1": 1, "all": "all"}
ASSIGNORS = {
    "range": RangePartitionAssignor,
    "roundrobin": RoundRobinPartitionAssignor,
    "sticky": StickyPartitionAssignor,
}


class GivenToken(AbstractTokenProvider):  # type: ignore[misc]  # the library has no types
    def __init__(self, value: str) -> None:
        self.value = value

    async def token(self) -> str:
        return self.value


class Client:
    producer: AIOKafkaProducer = None
    consumer: AIOKafkaConsumer = None
    admin: AIOKafkaAdminClient = None
    common: Json
    settings: Json

    async def do(self, r: Json) -> Json | None:
        match r["op"]:
            case "open":
                await self.open(r["role"], r["bootstrap"], r["settings"])
            case "close":
                for client in filter(None, (self.producer, self.consumer)):
                    await client.stop()
                if self.admin:
                    await self.admin.close()
            case "produce":
                sent = [await self.producer.send(**send_arguments(record)) for record in r["records"]]
                reports = filter(None, await asyncio.gather(*sent))  # there are none with acks 0
                return {"positions": [position(m.topic, m.partition, m.offset) for m in reports]}
            case "begin_transaction":
                await self.producer.begin_transaction()
            case "commit_transaction":
                if self.consumer:
                    await self.producer.send_offsets_to_transaction(offsets(r), self.settings["group"])
                await self.producer.commit_transaction()
            case "abort_transaction":
                await self.producer.abort_transaction()
            case "assign":
                self.consumer.assign(list(offsets(r)))
                self.seek(r)
            case "subscribe":
                self.consumer.subscribe(r["topics"])
            case "poll":
                return {"records": await self.poll(r["timeout_ms"])}
            case "seek":
                self.seek(r)
            case "commit":
                await self.consumer.commit(offsets(r))
            case "list_offsets":
                return {"positions": await self.list_offsets(r["topic"], r["timestamp"])}
            case _:
                return await administer(self.admin, r)
        return None

    async def open(self, role: str, bootstrap: str, settings: Json) -> None:
        self.settings = settings
        self.common = {"bootstrap_servers": bootstrap.split(","), "client_id": settings["client_id"]}
        self.common |= login_arguments(settings)
        if "token" in settings:
            self.common["sasl_oauth_token_provider"] = GivenToken(settings["token"])
        if role == "admin":
            self.admin = AIOKafkaAdminClient(**self.common)
            await self.admin.start()
        if role in ("consumer", "processor"):
            options = self.common | CONSUMER_DEFAULTS | translate(settings, CONSUMER_SETTINGS)
            if "assignor" in settings:
                options["partition_assignment_strategy"] = [ASSIGNORS[settings["assignor"]]]
            self.consumer = AIOKafkaConsumer(**options)
            await self.consumer.start()
        if role in ("producer", "processor"):
            options = self.common | translate(settings, PRODUCER_SETTINGS)
            if "acks" in settings:
                options["acks"] = ACKS[settings["acks"]]
            self.producer = AIOKafkaProducer(**options)
            await self.producer.start()

    async def poll(self, timeout_ms: int) -> list[Json]:
        return [
            consumed(position(m.topic, m.partition, m.offset), m.timestamp, m.key, m.value, m.headers)
            for batch in (await self.consumer.getmany(timeout_ms=timeout_ms)).values()
            for m in batch
        ]

    def seek(self, r: Json) -> None:
        for partition, offset in offsets(r).items():
            self.consumer.seek(partition, offset)

    async def list_offsets(self, topic: str, timestamp: int) -> list[Json]:
        """Asks a consumer, since the admin client has no such call."""
        partitions = [TopicPartition(topic, p) for p in range(len(await leaders(self.admin, topic)))]
        async with AIOKafkaConsumer(**self.common) as consumer:
            if timestamp == EARLIEST:
                found = await consumer.beginning_offsets(partitions)
            elif timestamp == LATEST:
                found = await consumer.end_offsets(partitions)
            else:
                timed = await consumer.offsets_for_times(dict.fromkeys(partitions, timestamp))
                found = {p: at.offset for p, at in timed.items()}
        return [position(p.topic, p.partition, offset) for p, offset in found.items()]


async def administer(admin: AIOKafkaAdminClient, r: Json) -> Json | None:
    match r["op"]:
        case "metadata":
            return {"leaders": await leaders(admin, r["topic"])}
        case "create_topic":
            topic = NewTopic(r["topic"], r["count"], r["replicas"], topic_configs=r.get("configs"))
            check((await admin.create_topics([topic])).to_object()["topic_errors"])
        case "delete_topic":
            check((await admin.delete_topics([r["topic"]])).to_object()["topic_error_codes"])
        case "create_partitions":
            await admin.create_partitions({r["topic"]: NewPartitions(r["count"])})
        case "describe_configs":
            [answer] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, r["topic"])])
            [topic] = check(answer.to_object()["resources"])
            return {"configs": {entry["config_names"]: entry["config_value"] for entry in topic["config_entries"]}}
        case "alter_configs":
            [answer] = await admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, r["topic"], r["configs"])])
            check(answer.to_object()["resources"])
        case "delete_records":
            await admin.delete_records({p: RecordsToDelete(offset) for p, offset in offsets(r).items()})
        case "list_groups":
            return {"groups": [group[0] for group in await admin.list_consumer_groups()]}
        case "group_offsets":
            found = await admin.list_consumer_group_offsets(r["group"])
            return {"positions": [position(p.topic, p.partition, at.offset) for p, at in found.items()]}
        case op:
            return {"unsupported": f"the driver does not know {op}"}
    return None


async def leaders(admin: AIOKafkaAdminClient, name: str) -> list[int]:
    [topic] = check(await admin.describe_topics([name]))
    return [p["leader"] for p in sorted(topic["partitions"], key=lambda p: p["partition"])]


def offsets(r: Json) -> dict[TopicPartition, int]:
    return {TopicPartition(p["topic"], p["partition"]): p["offset"] for p in r["positions"]}


def check(results: list[Json]) -> list[Json]:
    """Raises the errors that the admin client leaves in the broker's answer."""
    for result in results:
        if result["error_code"]:
            raise for_code(result["error_code"])(result.get("error_message"))
    return results


def main() -> None:
    # The loop has a thread of its own, so that heartbeats go on while the driver waits for a command.
    loop, client = asyncio.new_event_loop(), Client()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def do(request: Json) -> Json | None:
        return asyncio.run_coroutine_threadsafe(client.do(request), loop).result()

    serve("aiokafka", aiokafka.__version__, FEATURES, do)


if __name__ == "__main__":
    main()
