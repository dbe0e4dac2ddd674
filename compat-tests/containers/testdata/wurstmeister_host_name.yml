services:
  kafka:
    image: wurstmeister/kafka
    environment:
      KAFKA_ZOOKEEPER_CONNECT: zookeeper:2181
      KAFKA_BROKER_ID: -1
      KAFKA_ADVERTISED_HOST_NAME: 127.0.0.1
      KAFKA_PORT: 9092
      KAFKA_CREATE_TOPICS: "orders:3:1,prices:1:1:compact,"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
x-expect:
  id: 1
  partitions: 3
  listeners: [{told: "127.0.0.1:9092"}]
