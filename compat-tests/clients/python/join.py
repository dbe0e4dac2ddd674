"""Prints what librdkafka gets as a group's member, as Client.java does, until SIGTERM.

join.py BROKERS TOPIC KEY=VALUE...
"""

import json
import signal
import sys
import threading

from confluent_kafka import Consumer


def main(brokers: str, topic: str, *settings: str) -> None:
    stopped = threading.Event()
    signal.signal(signal.SIGTERM, lambda _signal, _frame: stopped.set())
    consumer = Consumer({"bootstrap.servers": brokers, **dict(s.split("=", 1) for s in settings)})
    consumer.subscribe([topic])
    while not stopped.is_set():
        record = consumer.poll(0.2)
        if record is None:
            continue
        if record.error():
            print(record.error(), file=sys.stderr)
            continue
        payload = (record.value() or b"").decode()
        print(json.dumps({"partition": record.partition(), "payload": payload}), flush=True)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
