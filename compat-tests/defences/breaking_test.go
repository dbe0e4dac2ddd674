//go:build compat && slow

package defences

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm/klamm/internal/proctest"
)

// defence is an edit that breaks a rule, and what must come of that.
type defence struct {
	name          string
	file          string
	sound, broken string
	check         check
	complaint     string // a regular expression, so that a failure for another reason is no catch
}

// check is one Go test.
type check struct{ dir, test, flag string }

// run returns what the test printed, and whether it passed. An error means that it came to no verdict.
func (c check) run(t *testing.T, buildFlags ...string) (output string, passed bool, err error) {
	binary, dir := filepath.Join(t.TempDir(), "check"), filepath.Join(proctest.Root(), c.dir)
	build := exec.CommandContext(t.Context(), "go", append([]string{"test", "-c", "-vet=off", "-o", binary}, buildFlags...)...)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		return "", false, fmt.Errorf("it does not compile: %w\n%s", err, out)
	}
	test := exec.CommandContext(t.Context(), binary, strings.Fields("-test.v -test.timeout=10m -test.run=^"+c.test+"$ "+c.flag)...)
	test.Dir = dir
	out, err := test.CombinedOutput()
	output, passed = string(out), err == nil
	if verdict := map[bool]string{true: "PASS", false: "FAIL"}[passed]; !strings.Contains(output, "--- "+verdict+": "+c.test+" ") {
		return "", false, fmt.Errorf("%s neither passed nor failed (%v):\n%.4000s", c.test, err, output) //nolint:errorlint // it may be nil
	}
	return output, passed, nil
}

// overlay returns the flag with which Go builds the broken file in place of the sound one.
func (d defence) overlay(t *testing.T) (string, error) {
	dir, path := t.TempDir(), filepath.Join(proctest.Root(), d.file)
	source, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if count := strings.Count(string(source), d.sound); count != 1 {
		return "", fmt.Errorf("the edit does not apply: %s has %q %d times", d.file, d.sound, count)
	}
	broken, list := filepath.Join(dir, filepath.Base(path)), filepath.Join(dir, "overlay.json")
	encoded, err := json.Marshal(map[string]any{"Replace": map[string]string{path: broken}})
	return "-overlay=" + list, errors.Join(err,
		os.WriteFile(broken, []byte(strings.Replace(string(source), d.sound, d.broken, 1)), 0o600),
		os.WriteFile(list, encoded, 0o600))
}

// catch returns the line in which the check complains of the broken defence.
func (d defence) catch(t *testing.T) (string, error) {
	overlay, err := d.overlay(t)
	if err != nil {
		return "", err
	}
	output, passed, err := d.check.run(t, overlay)
	if err != nil {
		return "", err
	} else if passed {
		return "", fmt.Errorf("%s does not notice", d.check.test)
	}
	line := regexp.MustCompile(`_test\.go:\d+: (.*(?:` + d.complaint + `).*)`).FindStringSubmatch(output)
	if line == nil {
		return "", fmt.Errorf("%s fails for another reason than %q:\n%.4000s", d.check.test, d.complaint, output)
	}
	return line[1], nil
}

func TestEachCheckPassesWhileNothingIsBroken(t *testing.T) {
	seen := map[check]bool{}
	for _, d := range defences {
		if seen[d.check] {
			continue
		}
		seen[d.check] = true
		t.Run(d.check.test, func(t *testing.T) {
			t.Parallel()
			if output, passed, err := d.check.run(t); !passed {
				t.Fatalf("%v\n%.4000s", err, output)
			}
		})
	}
}

func TestEachBrokenDefenceIsCaught(t *testing.T) {
	for _, d := range defences {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			complaint, err := d.catch(t)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%s: %.200s", d.check.test, complaint)
		})
	}
}

func TestOnlyTheRightComplaintIsACatch(t *testing.T) {
	for want, spoil := range map[string]func(*defence){
		"does not apply":            func(d *defence) { d.sound += " and more" },
		"does not compile":          func(d *defence) { d.broken += " and more" },
		"does not notice":           func(d *defence) { d.broken = d.sound },
		"neither passed nor failed": func(d *defence) { d.check.test += "AndMore" },
		"for another reason":        func(d *defence) { d.complaint = "something else" },
	} {
		d := defences[len(defences)-1]
		spoil(&d)
		if _, err := d.catch(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
