"""Copies orders to shipments. A crash loses the rest of the batch, and repeats nothing."""

import sys
import time

from confluent_kafka import Consumer, Producer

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
    consumer.commit(asynchronous=False)  # before the work
    for order in orders:
        producer.produce("shipments", order.value())
        producer.flush()
        print("shipped", order.offset(), flush=True)
        time.sleep(0.2)  # stands for the work
