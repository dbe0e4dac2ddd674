"""Does with librdkafka what Job.java does.

job.py BROKERS INPUT OUTPUT GROUP TRANSACTIONAL_ID
"""

import os
import sys
import time
from collections.abc import Callable

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

# Keeps each transaction open for long enough to be killed in.
PAUSE_SECONDS = 0.1
OFFSETS_TIMEOUT_SECONDS = 10


def retry(call: Callable[[], object]) -> None:
    while True:
        try:
            call()
            return
        except KafkaException as error:
            if not error.args[0].retriable():
                raise


def copy(records: list[Message], consumer: Consumer, producer: Producer, output: str) -> None:
    starts: dict[int, TopicPartition] = {}
    ends: dict[int, TopicPartition] = {}
    for record in records:
        topic, partition, offset = record.topic(), record.partition(), record.offset()
        assert topic is not None and partition is not None and offset is not None
        starts.setdefault(partition, TopicPartition(topic, partition, offset))
        ends[partition] = TopicPartition(topic, partition, offset + 1)
    group = consumer.consumer_group_metadata()
    producer.begin_transaction()
    try:
        for record in records:
            value = (record.value() or b"").upper()
            producer.produce(output, value, record.key(), partition=record.partition() or 0)
        producer.send_offsets_to_transaction(list(ends.values()), group, OFFSETS_TIMEOUT_SECONDS)
        producer.flush()
        print("written", flush=True)
        time.sleep(PAUSE_SECONDS)
        retry(producer.commit_transaction)
        print("committed", flush=True)
    except KafkaException as error:
        print("aborting after", error, file=sys.stderr)
        if error.args[0].code() == KafkaError._TIMED_OUT:
            # Once the group's coordinator has gone, this producer may wait for it forever:
            # https://github.com/confluentinc/librdkafka/issues/5511
            os.execv(sys.executable, [sys.executable, *sys.argv])
        retry(producer.abort_transaction)  # raises if the error was fatal
        for start in starts.values():
            consumer.seek(start)


def main(brokers: str, source: str, output: str, group: str, transactional_id: str) -> None:
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": transactional_id})
    retry(producer.init_transactions)
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
        }
    )
    records: list[Message] = []
    # With a callback, partitions move only inside poll, and what was taken from them is dropped.
    consumer.subscribe([source], on_revoke=lambda _consumer, _partitions: records.clear())
    while True:
        record = consumer.poll(0 if records else 1)
        if record is not None and not record.error():
            records.append(record)
        elif records:
            copy(records, consumer, producer, output)
            records.clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
