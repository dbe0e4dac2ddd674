import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/** The library's settings for TLS and SASL. */
final class Login {
    private static final String MODULES = "org.apache.kafka.common.security.";
    private static final String STORE_PASSWORD = "throwaway";

    private Login() {}

    static Map<String, Object> of(Settings s) {
        var config = new HashMap<String, Object>();
        config.put("security.protocol", (s.saslMechanism() == null ? "" : "SASL_") + (s.caFile() == null ? "PLAINTEXT" : "SSL"));
        if (s.caFile() != null) {
            config.put("ssl.truststore.location", store(s.caFile(), null));
            config.put("ssl.truststore.password", STORE_PASSWORD);
        }
        if (s.certificateFile() != null) {
            config.put("ssl.keystore.location", store(s.certificateFile(), s.keyFile()));
            config.put("ssl.keystore.password", STORE_PASSWORD);
        }
        if (s.saslMechanism() != null) {
            config.put("sasl.mechanism", s.saslMechanism());
        }
        if (s.token() != null) {
            config.put("sasl.login.callback.handler.class", "GivenToken");
            config.put("sasl.jaas.config", MODULES + "oauthbearer.OAuthBearerLoginModule required token=\"" + s.token() + "\";");
        } else if (s.username() != null) {
            String module = s.saslMechanism().equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule";
            config.put("sasl.jaas.config", MODULES + module + " required username=\"" + s.username() + "\" password=\"" + s.password() + "\";");
        }
        return config;
    }

    /** Writes a JKS beside the certificate, since that is what every version reads. Without a key it is a trust store. */
    private static String store(String certificateFile, String keyFile) {
        Path source = Path.of(certificateFile);
        try (var in = Files.newInputStream(source)) {
            Certificate certificate = CertificateFactory.getInstance("X.509").generateCertificate(in);
            var store = KeyStore.getInstance("JKS");
            store.load(null, null);
            if (keyFile == null) {
                store.setCertificateEntry("authority", certificate);
            } else {
                store.setKeyEntry("client", key(keyFile, certificate), STORE_PASSWORD.toCharArray(), new Certificate[] {certificate});
            }
            Path path = Files.createTempFile(source.getParent(), null, ".jks");
            try (var out = Files.newOutputStream(path)) {
                store.store(out, STORE_PASSWORD.toCharArray());
            }
            return path.toString();
        } catch (IOException | GeneralSecurityException e) {
            throw new IllegalArgumentException("cannot make a key store of " + certificateFile, e);
        }
    }

    private static PrivateKey key(String file, Certificate certificate) throws IOException, GeneralSecurityException {
        byte[] encoded = Base64.getMimeDecoder().decode(Files.readString(Path.of(file)).replaceAll("-----.*-----", ""));
        return KeyFactory.getInstance(certificate.getPublicKey().getAlgorithm()).generatePrivate(new PKCS8EncodedKeySpec(encoded));
    }
}
