package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	maxKeySetBytes = 1 << 20
	keySetTimeout  = 5 * time.Second
	// A key that is unknown may be new, but clients must not make the broker ask all the time.
	keySetPause = 5 * time.Second
)

// keySet is the keys that sign tokens. They are read again by a login that finds them old, or misses its key.
type keySet struct {
	url     *url.URL
	refresh time.Duration
	logger  *slog.Logger

	mu    sync.Mutex
	keys  []jose.JSONWebKey
	asked time.Time
}

func openKeySet(address string, refresh time.Duration, logger *slog.Logger) (*keySet, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("it is no URL")
	}
	s := &keySet{url: parsed, refresh: refresh, logger: logger, asked: time.Now()}
	s.keys, err = s.read(context.Background())
	return s, err
}

// named returns the keys with that id, or all for a token that names none.
func (s *keySet) named(ctx context.Context, id string) []jose.JSONWebKey {
	other := func(key jose.JSONWebKey) bool { return id != "" && key.KeyID != id }
	s.mu.Lock()
	found, age := slices.DeleteFunc(slices.Clone(s.keys), other), time.Since(s.asked)
	due := age > s.refresh || len(found) == 0 && age > keySetPause
	if due {
		s.asked = time.Now()
	}
	s.mu.Unlock()
	if !due {
		return found
	}
	keys, err := s.read(context.WithoutCancel(ctx)) // others count on it, even if this client leaves
	if err != nil {
		s.logger.Error("cannot read the JWKS; keeping the old keys", "error", err)
		return found
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = keys
	return slices.DeleteFunc(slices.Clone(keys), other)
}

func (s *keySet) read(ctx context.Context) (keys []jose.JSONWebKey, _ error) {
	ctx, cancel := context.WithTimeout(ctx, keySetTimeout)
	defer cancel()
	body, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var set struct{ Keys []json.RawMessage }
	if err := json.NewDecoder(io.LimitReader(body, maxKeySetBytes)).Decode(&set); err != nil {
		return nil, fmt.Errorf("it is no JWKS of at most %d bytes: %w", maxKeySetBytes, err)
	}
	for _, text := range set.Keys {
		// Keys of other kinds and uses are to be passed over (RFC 7517).
		if key := new(jose.JSONWebKey); key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, *key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no public key for signatures")
	}
	return keys, nil
}

func (s *keySet) open(ctx context.Context) (io.ReadCloser, error) {
	if s.url.Scheme == "file" {
		return os.Open(s.url.Opaque + s.url.Path)
	}
	req := (&http.Request{URL: s.url, Header: http.Header{}, Close: true}).WithContext(ctx)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answers %s", s.url.Redacted(), resp.Status), resp.Body.Close())
	}
	return resp.Body, nil
}
