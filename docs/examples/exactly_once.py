"""Copies orders to shipments. A crash loses nothing and repeats nothing."""

import sys
import time

from confluent_kafka import Consumer, Producer

brokers: str = sys.argv[1]
producer = Producer({"bootstrap.servers": brokers, "transactional.id": "shipper-1"})
producer.init_transactions()  # aborts what the last run left open
consumer = Consumer(
    {
        "bootstrap.servers": brokers,
        "group.id": "shipping",
        "group.instance.id": "shipper-1",  # a restart takes over at once
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
    }
)
consumer.subscribe(["orders"])

while True:
    orders = [order for order in consumer.consume(20, timeout=1) if not order.error()]
    if not orders:
        continue
    producer.begin_transaction()
    for order in orders:
        producer.produce("shipments", order.value())
        producer.flush()
        print("shipped", order.offset(), flush=True)
        time.sleep(0.2)  # stands for the work
    offsets = consumer.position(consumer.assignment())
    producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata(), 30)  # seconds
    producer.commit_transaction()  # the work and the offsets together
