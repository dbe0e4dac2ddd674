package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/compat"
	"github.com/klamm/klamm/internal/compat/report"
	"github.com/klamm/klamm/internal/compat/scenario"
)

const maxParallelScenarios = 64

type reportFile struct {
	flag, what, path string
	write            func(*report.Report, io.Writer) error
}

func compatCommand() *cobra.Command {
	var o compat.Options
	var pattern string
	var list bool
	files := []*reportFile{
		{flag: "json", what: "JSON", write: (*report.Report).WriteJSON},
		{flag: "junit", what: "JUnit XML", write: (*report.Report).WriteJUnit},
		{flag: "html", what: "an HTML page", write: (*report.Report).WriteHTML},
	}
	cmd := &cobra.Command{
		Use:   "compat",
		Short: "Test a Kafka client against Klamm or any other broker",
		Long: "Run scenarios through a driver, a small program around one client library (see docs/drivers.md),\n" +
			"and check each with an independent client. The exit status is 1 if any fails.",
		Example: "  klamm compat --driver 'python3 driver.py' --brokers 3 --html report.html\n" +
			"  klamm compat --driver ./old --driver ./new --broker localhost:9092 --run '^(produce|cross)/'",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if o.Select, err = regexp.Compile(pattern); err != nil {
				return fmt.Errorf("--run: %w", err)
			}
			if list {
				return listScenarios(cmd.OutOrStdout(), o.Select)
			}
			if err := checkCompatOptions(o); err != nil {
				return err
			}
			return runCompat(cmd, o, slices.DeleteFunc(files, func(f *reportFile) bool { return f.path == "" }))
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.Drivers, "driver", nil, "test the driver that the shell `COMMAND` starts; if repeated, each also reads what each wrote")
	flags.StringVar(&o.VerifiableProducer, "verifiable-producer", "", "test `COMMAND`, which acts as Kafka's verifiable producer does")
	flags.StringVar(&o.VerifiableConsumer, "verifiable-consumer", "", "test `COMMAND`, which acts as Kafka's verifiable consumer does")
	flags.IntVar(&o.Brokers, "brokers", 1, "start a Klamm cluster of `N` brokers")
	flags.StringSliceVar(&o.External, "broker", nil, "use the cluster at `HOST:PORT` instead, and leave out scenarios that stop or secure brokers")
	flags.StringVar(&pattern, "run", "", "run only scenarios whose name matches the regular expression `PATTERN`")
	flags.BoolVar(&list, "list", false, "list the scenarios and the features that they need, and run none")
	flags.IntVar(&o.Parallel, "parallel", 4, "run `N` scenarios at once")
	flags.DurationVar(&o.Timeout, "timeout", 90*time.Second, "fail a scenario that takes longer than `DURATION`")
	for _, f := range files {
		flags.StringVar(&f.path, f.flag, "", "write the report as "+f.what+" to `FILE`")
	}
	cmd.MarkFlagsMutuallyExclusive("broker", "brokers")
	return cmd
}

func checkCompatOptions(o compat.Options) error {
	for _, addr := range o.External {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return fmt.Errorf("--broker takes HOST:PORT, not %q", addr)
		}
	}
	switch {
	case len(o.Drivers) == 0 && o.VerifiableProducer == "" && o.VerifiableConsumer == "":
		return errors.New("name a client to test, with --driver, --verifiable-producer or --verifiable-consumer")
	case slices.Contains(o.Drivers, ""):
		return errors.New("--driver takes a command, not an empty text")
	case o.Brokers < 1:
		return fmt.Errorf("--brokers must be at least 1, not %d", o.Brokers)
	case o.Parallel < 1 || o.Parallel > maxParallelScenarios:
		return fmt.Errorf("--parallel must be from 1 to %d, not %d", maxParallelScenarios, o.Parallel)
	case o.Timeout <= 0:
		return fmt.Errorf("--timeout must be above 0, not %v", o.Timeout)
	}
	return nil
}

func listScenarios(w io.Writer, pattern *regexp.Regexp) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range scenario.All() {
		if pattern.MatchString(s.Name) {
			fmt.Fprintf(table, "%s\t%s (needs %s)\n", s.Name, s.Summary, strings.NewReplacer(" ", ", ", "|", " or ").Replace(s.Needs))
		}
	}
	return table.Flush()
}

func runCompat(cmd *cobra.Command, o compat.Options, files []*reportFile) error {
	// A path that cannot be written should show before the run, and an older report must not outlive it.
	for _, f := range files {
		if err := os.WriteFile(f.path, nil, 0o644); err != nil {
			return fmt.Errorf("--%s: %w", f.flag, err)
		}
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	o.Progress = cmd.ErrOrStderr()
	results, err := compat.Run(ctx, o)
	if results == nil {
		return err
	}
	for _, f := range files {
		file, createErr := os.Create(f.path)
		if createErr != nil {
			return createErr
		}
		err = errors.Join(err, f.write(results, file), file.Close())
	}
	err = errors.Join(err, results.WriteTable(cmd.OutOrStdout()))
	switch failed := results.Count(report.Failed); {
	case failed > 0:
		return errors.Join(err, fmt.Errorf("%d failed and %d passed", failed, results.Count(report.Passed)))
	case results.Count(report.Passed) == 0:
		return errors.Join(err, errors.New("nothing was tested: every scenario was unsupported or left out"))
	}
	return err
}
