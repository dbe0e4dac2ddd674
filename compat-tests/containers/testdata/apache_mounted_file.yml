services:
  kafka:
    image: apache/kafka-native
    environment:
      KAFKA_LOG4J_ROOT_LOGLEVEL: WARN
      KAFKA_NUM_PARTITIONS: 2
    configs:
      - {source: server, target: /mnt/shared/config/server.properties}
configs:
  server:
    content: |
      process.roles=broker,controller
      node.id=4
      controller.quorum.bootstrap.servers=localhost:9093
      listeners=PLAINTEXT://:9092,CONTROLLER://:9093
      advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
      controller.listener.names=CONTROLLER
      num.network.threads=3
      num.partitions=5
x-expect:
  id: 4
  partitions: 2
  listeners: [{told: "localhost:9092"}]
