//go:build compat

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klamm/klamm/compat-tests/internal/harness"
	"github.com/klamm/klamm/internal/proctest"
)

// lesson is a command on a page, and the output that the page shows for it.
type lesson struct{ command, shown string }

var consoleBlock = regexp.MustCompile("(?s)```console(\n.*?)```")

// lessonsIn reads the console blocks. A command goes on after a line that ends in a backslash or a pipe.
func lessonsIn(page string) (lessons []lesson) {
	for _, block := range consoleBlock.FindAllStringSubmatch(page, -1) {
		for _, text := range strings.Split(block[1], "\n$ ")[1:] {
			lines, n := strings.Split(text, "\n"), 1
			for strings.HasSuffix(lines[n-1], `\`) || strings.HasSuffix(lines[n-1], "|") {
				n++
			}
			lessons = append(lessons, lesson{strings.Join(lines[:n], "\n"), strings.Join(lines[n:], "\n")})
		}
	}
	return lessons
}

var (
	anyLeader   = regexp.MustCompile(`leader [1-3]|broker="[1-3]",follower="[1-3]"`)
	anyReplicas = regexp.MustCompile(`: [1-3](,[1-3])+`)
)

// withoutPlacement hides what depends on a topic's random id: who leads, and the order of the replicas.
func withoutPlacement(output string) string {
	output = anyLeader.ReplaceAllString(strings.TrimRight(output, "\n"), "LEADER")
	return anyReplicas.ReplaceAllStringFunc(output, func(list string) string {
		return ": " + strings.Join(slices.Sorted(slices.Values(strings.Split(list[2:], ","))), ",")
	})
}

func (l lesson) compare(output string) error {
	if withoutPlacement(output) != withoutPlacement(l.shown) {
		return fmt.Errorf("$ %s\nprints:\n%s\nand the page shows:\n%s", l.command, output, l.shown)
	}
	return nil
}

// classroom runs a page's commands in one folder, with free ports in place of the page's.
type classroom struct {
	t                      *testing.T
	dir, brokerAddr, admin string
	cluster                *harness.Process
}

// restart stands for Ctrl-C and a `klamm dev` command.
func (c *classroom) restart(l lesson) {
	if c.cluster != nil {
		must(c.t, c.cluster.Stop())
	}
	free, err := proctest.FreeAddrs(1)
	must(c.t, err)
	args := slices.Concat(strings.Fields(strings.ReplaceAll(l.command, `\`, ""))[1:], []string{"--port", "0", "--http", free[0]})
	dev := harness.KlammCommand(c.t, args...)
	dev.Dir = c.dir
	c.cluster = harness.Background(c.t, dev)
	ready, err := c.cluster.AwaitLine(harness.Context(c.t), harness.ReadyPrefix)
	must(c.t, err)

	addrs := strings.Split(ready, ",")
	c.brokerAddr, c.admin = addrs[0], free[0]
	for i, addr := range addrs {
		addrs[i] = fmt.Sprint(addr[:strings.LastIndex(addr, ":")+1], 9092+i)
	}
	must(c.t, l.compare(harness.ReadyPrefix+strings.Join(addrs, ",")))
}

func (c *classroom) try(l lesson) error {
	script := strings.NewReplacer("localhost:9092", c.brokerAddr, "localhost:8092", c.admin).Replace(l.command)
	output, err := harness.Command{Name: "sh", Args: []string{"-c", script}, Dir: c.dir}.Run(harness.Context(c.t))
	if err != nil && !strings.Contains(l.shown, "Delivery failed") {
		return err
	}
	return l.compare(output.Stdout + output.Stderr)
}

func TestConceptsPageShowsWhatItsCommandsPrint(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "concepts.md"))
	must(t, err)
	lessons := lessonsIn(string(page))
	if prompts := strings.Count(string(page), "\n$ "); len(lessons) != prompts || prompts == 0 {
		t.Fatalf("%d of the page's %d commands are in console blocks", len(lessons), prompts)
	}

	c := &classroom{t: t, dir: t.TempDir()}
	for _, l := range lessons {
		switch {
		case strings.HasPrefix(l.command, "klamm dev"):
			c.restart(l)
		case strings.Contains(l.command, " -P "):
			must(t, c.try(l))
		default: // it only looks, and sooner than a reader could type
			harness.Eventually(t, func() error { return c.try(l) })
		}
	}
	must(t, c.cluster.Stop())
}
