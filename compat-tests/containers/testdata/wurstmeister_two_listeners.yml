services:
  kafka:
    image: wurstmeister/kafka:2.13-2.8.1
    environment:
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
      KAFKA_BROKER_ID: 0
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CREATE_TOPICS: |
        orders:2:1
        prices:1:1
      KAFKA_CREATE_TOPICS_SEPARATOR: "\n"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
x-expect:
  id: 0
  partitions: 2
  listeners: [{told: "kafka:29092"}, {told: "localhost:9092"}]
