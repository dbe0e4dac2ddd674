package auth

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/klamm/klamm/internal/auth/throwaway"
)

func TestKeySetAbove1MiBIsNotUsed(t *testing.T) {
	key, _ := json.Marshal(jose.JSONWebKey{Key: throwaway.NewAuthority().Key.Public()})
	path := filepath.Join(t.TempDir(), "jwks.json")
	for padding, want := range map[int]string{1<<20 - 1000: "<nil>", 1 << 20: "at most 1048576 bytes"} {
		if err := os.WriteFile(path, fmt.Appendf(nil, `{"keys":[%s%s]}`, key, strings.Repeat(" ", padding)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := openKeySet("file:"+path, time.Hour, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %d spaces: got %v, want %s", padding, err, want)
		}
	}
}
