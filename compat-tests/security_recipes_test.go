//go:build compat

package compat

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/auth/throwaway"
)

func TestEachSecurityRecipeLetsItsClientInAndNoOther(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "security.md"))
	must(t, err)
	dir := t.TempDir()
	tool := harness.Tool("BrokerApiVersionsCommand")
	script := "#!/bin/sh\nexec java $KAFKA_OPTS '" + strings.Join(tool.Args, "' '") + `' "$@"`
	must(t, os.WriteFile(filepath.Join(dir, "kafka-broker-api-versions.sh"), []byte(script), 0o700))
	shell := func(script string) harness.Command {
		return harness.Command{Name: "sh", Args: []string{"-ec", script}, Dir: dir, Env: []string{"PATH=" + dir + ":" + os.Getenv("PATH")}}
	}
	harness.Run(t, shell(regexp.MustCompile("(?s)recipe: certificates -->\n```sh\n(.*?)```").FindStringSubmatch(string(page))[1]))

	local := strings.NewReplacer("https://issuer.example", serveIssuer(t), "//localhost:9093", "//localhost:0").Replace(string(page))
	recipes := regexp.MustCompile("(?s)### ([^\n]*)\n\n```properties\n(.*?)```\n\n```sh\n(.*?)\n```").FindAllStringSubmatch(local, -1)
	if len(recipes) != 5 {
		t.Fatalf("the page has %d recipes", len(recipes))
	}
	for _, recipe := range recipes {
		t.Run(recipe[1], func(t *testing.T) {
			t.Parallel()
			settings := filepath.Join(t.TempDir(), "server.properties")
			must(t, os.WriteFile(settings, []byte(recipe[2]), 0o600))
			serve := harness.KlammCommand(t, "serve", settings, "--data-dir", t.TempDir())
			serve.Dir = dir
			broker := harness.Background(t, serve)
			addr, err := broker.AwaitLine(harness.Context(t), harness.ReadyPrefix)
			must(t, err)
			patient := strings.NewReplacer("localhost:9093", addr, "kcat -L", "kcat -m 60 -L").Replace(recipe[3])
			if listing := harness.Run(t, shell(patient)).Stdout; !strings.Contains(listing, "broker 1 at "+addr) && !strings.Contains(listing, addr+" (id: 1") {
				t.Errorf("the client printed %q", listing)
			}
			stranger := harness.Background(t, harness.Kcat("-L", "-b", addr, "-m", "60"))
			refused := regexp.MustCompile("expects TLS|before it had logged in")
			harness.Eventually(t, func() error {
				if !refused.MatchString(broker.Output().Stderr) {
					return errors.New("a client without settings is not refused")
				}
				return nil
			})
			if listing := stranger.Output().Stdout; listing != "" {
				t.Errorf("a client without settings printed %q", listing)
			}
		})
	}
}

// serveIssuer gives any client a token, and returns its URL.
func serveIssuer(t *testing.T) string {
	key := throwaway.NewAuthority().Key
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	must(t, err)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := jwt.Signed(signer).Claims(jwt.Claims{
			Subject: "alice", Issuer: "http://" + r.Host, Audience: jwt.Audience{"kafka"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour)),
		}).Serialize()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{
			"/keys": jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}}, "/token": map[string]string{"access_token": token},
		}[r.URL.Path])
	}))
	t.Cleanup(issuer.Close)
	return issuer.URL
}
