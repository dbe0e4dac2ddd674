"""Copies orders to shipments. A crash repeats the start of the batch, and loses nothing."""

import sys
import time

from confluent_kafka import Consumer, KafkaError, Producer


def stop_on_error(error: KafkaError | None, _record: object) -> None:
    if error:
        sys.exit(str(error))  # or the commit would pass over this order


brokers: str = sys.argv[1]
producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": "shipping",
        "group.instance.id": "shipper-1",  # a restart takes over at once
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
consumer.subscribe(["orders"])

while True:
    orders = [order for order in consumer.consume(20, timeout=1) if not order.error()]
    if not orders:
        continue
    for order in orders:
        producer.produce("shipments", order.value(), on_delivery=stop_on_error)
        producer.flush()
        print("shipped", order.offset(), flush=True)
        time.sleep(0.2)  # stands for the work
    consumer.commit(asynchronous=False)  # after the work
