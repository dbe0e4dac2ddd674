import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;

/** The driver for Kafka's Java client, as docs/drivers.md specifies. It is compiled once for each version. */
public final class Driver {
    record Request(long id, String op, String role, String bootstrap, Settings settings, List<Message> records,
            List<Position> positions, List<String> topics, String topic, String group, long timeoutMs, long timestamp,
            int count, short replicas, Map<String, String> configs) {}

    record Message(String topic, int partition, long offset, long timestamp, String key, String value, List<Header> headers) {}

    record Header(String key, String value) {}

    record Position(String topic, int partition, long offset) {
        Position(TopicPartition in, long offset) {
            this(in.topic(), in.partition(), offset);
        }

        TopicPartition in() {
            return new TopicPartition(topic, partition);
        }
    }

    public static void main(String[] args) throws IOException {
        Gson json = new GsonBuilder().setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES).serializeNulls().create();
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        Client client = new Library();
        out.println(json.toJson(Map.of("protocol", 1, "name", "Java", "version", version(), "features", client.features())));
        for (String line; (line = in.readLine()) != null; ) {
            Request request = json.fromJson(line, Request.class);
            var reply = new HashMap<String, Object>(Map.of("id", request.id()));
            try {
                client.run(request, reply);
            } catch (Exception e) {
                e.printStackTrace();
                reply.put("error", e.toString());
            }
            out.println(json.toJson(reply));
        }
        System.exit(0);
    }

    private static String version() throws IOException {
        var about = new Properties();
        try (var file = Driver.class.getResourceAsStream("/kafka/kafka-version.properties")) {
            about.load(file);
        }
        return about.getProperty("version");
    }

    static byte[] decode(String text) {
        return text == null ? null : Base64.getDecoder().decode(text);
    }

    static String encode(byte[] bytes) {
        return bytes == null ? null : Base64.getEncoder().encodeToString(bytes);
    }
}
