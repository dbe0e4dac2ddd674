import java.util.Map;

/** The protocol's settings, and the library's names for them. */
record Settings(String clientId, String acks, String compression, Boolean idempotent, String transactionalId,
        Integer maxRecordBytes, String group, String offsetReset, boolean autoCommit, String isolation, String assignor,
        String groupProtocol, String instanceId, Integer sessionTimeoutMs, Integer heartbeatMs, String caFile,
        String certificateFile, String keyFile, String saslMechanism, String username, String password, String token, Integer giveUpMs) {

    private static final Map<String, String> ASSIGNORS = Map.of(
            "range", "Range", "roundrobin", "RoundRobin", "sticky", "Sticky", "cooperative-sticky", "CooperativeSticky");

    Map<String, Object> common(String bootstrap) {
        var config = Login.of(this);
        config.putAll(Map.of("bootstrap.servers", bootstrap, "client.id", clientId));
        return config;
    }

    Map<String, Object> producer(String bootstrap) {
        var config = common(bootstrap);
        config.put("retries", Integer.MAX_VALUE); // none by default in 0.10
        config.put("acks", acks);
        config.put("compression.type", compression);
        config.put("enable.idempotence", idempotent);
        config.put("transactional.id", transactionalId);
        config.put("max.block.ms", giveUpMs);
        config.put("max.request.size", maxRecordBytes);
        config.values().removeIf(value -> value == null);
        return config;
    }

    Map<String, Object> consumer(String bootstrap) {
        var config = common(bootstrap);
        config.put("fetch.max.wait.ms", 100);
        config.put("group.id", group);
        config.put("auto.offset.reset", offsetReset);
        config.put("enable.auto.commit", autoCommit);
        config.put("auto.commit.interval.ms", 500);
        config.put("isolation.level", isolation);
        config.put("group.protocol", groupProtocol);
        config.put("group.instance.id", instanceId);
        config.put("session.timeout.ms", sessionTimeoutMs);
        config.put("heartbeat.interval.ms", heartbeatMs);
        config.put("max.partition.fetch.bytes", maxRecordBytes);
        if (assignor != null) {
            config.put("partition.assignment.strategy", "org.apache.kafka.clients.consumer." + ASSIGNORS.get(assignor) + "Assignor");
        }
        config.values().removeIf(value -> value == null);
        return config;
    }
}
