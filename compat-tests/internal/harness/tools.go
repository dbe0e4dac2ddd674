//go:build compat

package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/klamm/klamm/internal/proctest"
)

// Command describes a program to run.
type Command = proctest.Command

// Output is what a process has printed.
type Output = proctest.Output

// Process is a started command.
type Process = proctest.Process

// Usage is what a process costs.
type Usage = proctest.Usage

// Root returns the folder that holds go.mod.
func Root() string { return proctest.Root() }

// Binary builds klamm as it is released, once, and returns its path.
func Binary() (string, error) { return buildOnce() }

var buildOnce = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(Root(), "bin", "klamm") // not in .tools, which checkouts may share
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side. The first builds; the rest find the file up to date.
	lock, err := os.Create(binary + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	build := Command{Name: "go", Args: []string{"build", "-o", binary, "./cmd/klamm"}, Dir: Root(), Env: []string{"CGO_ENABLED=0"}}
	_, err = build.Run(context.Background())
	return binary, err
})

// Kcat returns the command that runs kcat with these arguments and no others.
func Kcat(args ...string) Command {
	return Command{Name: "kcat", Args: args}
}

// Tool returns the command that runs one of Kafka's tools, named as it is below
// org.apache.kafka.tools: "DumpLogSegments", "consumer.ConsoleConsumer".
func Tool(class string, args ...string) Command {
	return Java("org.apache.kafka.tools."+class, args...)
}

// Java returns the command that runs a class from Kafka's jars or from
// compat-tests/clients/java, on a JVM that is tuned to start cheaply.
func Java(class string, args ...string) Command {
	return JavaWith(proctest.QuickJVM, class, args...)
}

// JavaWith is like [Java] with the given JVM flags, for when speed is measured.
func JavaWith(flags []string, class string, args ...string) Command {
	return javaOf(Kafka, flags, class, args...)
}

func javaOf(kafka Kind, flags []string, class string, args ...string) Command {
	common := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", proctest.InTools("java") + string(filepath.ListSeparator) + proctest.InTools(string(kafka)+"/*"),
		class,
	}
	return Command{Name: "java", Args: slices.Concat(flags, common, args)}
}

// checkJars explains what Java would report as a missing class.
func checkJars(kafka Kind) error {
	if _, err := os.Stat(proctest.InTools(string(kafka))); err != nil {
		return fmt.Errorf("the real Kafka is missing (%s): %w", proctest.InstallHint, err)
	}
	return nil
}
