package auth

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/config"
)

func TestTheLoginToZooKeeperComesFromSettingsOrAJAASFile(t *testing.T) {
	const digest = `org.apache.zookeeper.server.auth.DigestLoginModule required username="filed" password="hunter2";`
	type settings = map[string]string
	for name, c := range map[string]struct {
		settings            settings
		jaas, user, refusal string
	}{
		"none":              {},
		"file":              {jaas: "Client {" + digest + "};", user: "filed"},
		"other section":     {jaas: "KafkaServer {" + digest + "};"},
		"settings first":    {settings{"klamm.zookeeper.username": "set", "klamm.zookeeper.password": "hunter2"}, "Client {" + digest + "};", "set", ""},
		"password alone":    {settings: settings{"klamm.zookeeper.password": "hunter2"}, refusal: "go together"},
		"ACLs for nobody":   {settings: settings{"zookeeper.set.acl": "true"}, refusal: "needs an identity"},
		"Kerberos":          {jaas: "Client { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true; };", refusal: "no Kerberos"},
		"unfinished":        {jaas: "Client {" + strings.TrimSuffix(digest, `";`), refusal: "jaas.conf"},
		"only obsolete TLS": {settings: settings{"zookeeper.ssl.client.enable": "true", "zookeeper.ssl.enabled.protocols": "TLSv1.1"}, refusal: "zookeeper.ssl.enabled.protocols"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.settings == nil {
				c.settings = settings{}
			}
			if c.jaas != "" {
				c.settings["klamm.jaas.file"] = filepath.Join(t.TempDir(), "jaas.conf")
				if err := os.WriteFile(c.settings["klamm.jaas.file"], []byte(c.jaas), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			var log strings.Builder
			client, err := NewZooKeeperClient(config.Values{Startup: c.settings}, slog.New(slog.NewTextHandler(&log, nil)))
			if c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("got %v, want %q and no password", err, c.refusal)
				}
				return
			}
			wanted := c.user != ""
			if err != nil || client.User != c.user || (client.Password == "hunter2") != wanted {
				t.Errorf("got %+v, %v; want user %q", client, err, c.user)
			}
			if strings.Contains(log.String(), "in the clear") != wanted || strings.Contains(log.String(), "hunter2") {
				t.Errorf("the log says %q", &log)
			}
		})
	}
}
