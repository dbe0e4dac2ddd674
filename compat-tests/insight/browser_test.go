//go:build compat

package insight

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var screenshots = flag.String("screenshots", "", "write a picture of each page to this `folder`")

// browser is a headless Chromium, driven by the WebDriver protocol.
type browser struct {
	t       *testing.T
	session string
}

func startBrowser(t *testing.T) browser {
	driver := harness.Background(t, harness.Command{Name: "chromedriver", Args: []string{"--port=0"}})
	port, err := driver.AwaitLine(harness.Context(t), "ChromeDriver was started successfully on port ")
	must(t, err)
	b := browser{t, "http://127.0.0.1:" + strings.TrimSuffix(port, ".") + "/session"}
	flags := []string{
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1360,1000", "--user-data-dir=" + t.TempDir(),
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	var session struct{ SessionID string }
	must(t, b.call(http.MethodPost, "", map[string]any{"capabilities": map[string]any{"alwaysMatch": map[string]any{
		"goog:chromeOptions": map[string]any{"args": flags}, "goog:loggingPrefs": map[string]string{"browser": "ALL"},
	}}}, &session))
	b.session += "/" + session.SessionID
	t.Cleanup(func() { must(t, b.call(http.MethodDelete, "", nil, nil)) })
	return b
}

func (b browser) call(method, path string, body, result any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body)
	}
	req, err := http.NewRequest(method, b.session+path, bytes.NewReader(text))
	must(b.t, err)
	resp, err := http.DefaultClient.Do(req)
	must(b.t, err)
	defer resp.Body.Close()
	var answer struct{ Value json.RawMessage }
	must(b.t, json.NewDecoder(resp.Body).Decode(&answer))
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %.300s", path, answer.Value)
	} else if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Value, result)
}

func (b browser) open(url string) {
	must(b.t, b.call(http.MethodPost, "/url", map[string]string{"url": url}, nil))
}

func (b browser) evaluate(expression string) (text string) {
	must(b.t, b.call(http.MethodPost, "/execute/sync", map[string]any{"script": "return String(" + expression + ")", "args": []int{}}, &text))
	return text
}

// sees waits until the page's text matches, with each run of white space taken as one space.
func (b browser) sees(pattern string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		return matches(strings.Join(strings.Fields(b.evaluate("document.body.innerText")), " "), pattern)
	})
}

// use tries until the element is there, and is not replaced meanwhile.
func (b browser) use(xpath, how string, body any) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		var element map[string]string
		err := b.call(http.MethodPost, "/element", map[string]string{"using": "xpath", "value": xpath}, &element)
		for _, id := range element {
			err = b.call(http.MethodPost, "/element/"+id+"/"+how, body, nil)
		}
		return err
	})
}

func (b browser) click(text string) {
	b.t.Helper()
	b.use(fmt.Sprintf("//*[self::a or self::button or self::option][text()=%q]", text), "click", struct{}{})
}

func (b browser) typeInto(name, text string) {
	b.t.Helper()
	b.use(fmt.Sprintf("//*[@name=%q]", name), "value", map[string]string{"text": text})
}

// complaints are uncaught errors, and what the page's own policy has refused.
func (b browser) complaints() (all []string) {
	var entries []struct{ Level, Source, Message string }
	must(b.t, b.call(http.MethodPost, "/se/log", map[string]string{"type": "browser"}, &entries))
	for _, e := range entries {
		if e.Level == "SEVERE" && e.Source != "network" {
			all = append(all, e.Message)
		}
	}
	return all
}

func (b browser) picture(name string) {
	if *screenshots != "" {
		var png []byte
		must(b.t, b.call(http.MethodGet, "/screenshot", nil, &png))
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
	}
}
