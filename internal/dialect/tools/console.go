package tools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/remote"
)

// consoleFlags adds the flags of both console tools, and returns a function that reads their properties.
func consoleFlags(cmd *cobra.Command, topic *string, newerName string, known ...string) func() (map[string]string, error) {
	var older, newer []string
	cmd.Flags().StringVar(topic, "topic", "", "the topic's `NAME`")
	cmd.Flags().StringArrayVar(&older, "property", nil, "`key=value`, for any of "+strings.Join(known, ", "))
	cmd.Flags().StringArrayVar(&newer, newerName, nil, "the same")
	cobra.CheckErr(cmd.MarkFlagRequired("topic"))
	return func() (map[string]string, error) {
		properties, err := pairs(append(older, newer...))
		for name := range properties {
			if !slices.Contains(known, name) {
				return nil, fmt.Errorf("this imitation has no property %q, only %s", name, strings.Join(known, ", "))
			}
		}
		return properties, err
	}
}

func isTrue(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "true") }

func consoleProducer() *cobra.Command {
	var c connection
	var p remote.Production
	cmd := &cobra.Command{Args: cobra.NoArgs, Example: "  echo hello | kafka-console-producer --bootstrap-server kafka:9092 --topic greetings"}
	reader := consoleFlags(cmd, &p.Topic, "reader-property", "parse.key", "key.separator", "null.marker")
	cmd.RunE = c.run(func(cmd *cobra.Command, client *remote.Client) error {
		properties, err := reader()
		if err != nil {
			return err
		}
		if isTrue(properties["parse.key"]) {
			p.KeySeparator = cmp.Or(properties["key.separator"], "\t")
		}
		if marker, set := properties["null.marker"]; set {
			p.Null = &marker
		}
		p.Compression = cmp.Or(p.Compression, c.properties["compression.type"])
		return client.Produce(cmd.Context(), p, cmd.InOrStdin(), func(remote.Produced) {})
	})
	cmd.Flags().StringVar(&p.Compression, "compression-codec", "", "none, gzip, snappy, lz4 or zstd")
	cmd.Flags().String("request-required-acks", "", "has no effect: it is always all")
	cmd.Flags().Bool("sync", false, "has no effect")
	return c.addFlags(cmd, "producer")
}

func consoleConsumer() *cobra.Command {
	var c connection
	var o remote.Consumption
	var offset, isolation string
	var fromBeginning bool
	var timeoutMs int
	cmd := &cobra.Command{Args: cobra.NoArgs, Example: "  kafka-console-consumer --bootstrap-server kafka:9092 --topic greetings --from-beginning --max-messages 1"}
	formatter := consoleFlags(cmd, &o.Topic, "formatter-property",
		"print.timestamp", "print.partition", "print.offset", "print.headers", "print.key", "print.value", "key.separator")
	cmd.RunE = c.run(func(cmd *cobra.Command, client *remote.Client) error {
		properties, err := formatter()
		if fromBeginning || strings.EqualFold(c.properties["auto.offset.reset"], "earliest") && !cmd.Flags().Changed("offset") {
			offset = "earliest"
		}
		if err == nil {
			o.From, err = remote.ParsePosition(offset, time.Now())
		}
		if err != nil {
			return err
		}
		o.Group, o.Idle, o.Create = cmp.Or(o.Group, c.properties["group.id"]), time.Duration(timeoutMs)*time.Millisecond, true
		level := cmp.Or(isolation, c.properties["isolation.level"], "read_uncommitted")
		if o.Committed = strings.EqualFold(level, "read_committed"); !o.Committed && !strings.EqualFold(level, "read_uncommitted") {
			return fmt.Errorf("the isolation level is read_committed or read_uncommitted, not %q", level)
		}
		count := 0
		err = client.Consume(cmd.Context(), o, func(r *kgo.Record) error {
			count++
			return say(cmd, "%s", format(r, properties))
		})
		_, _ = fmt.Fprintf(cmd.ErrOrStderr(), "Processed a total of %d messages\n", count)
		return err
	})
	cmd.Flags().BoolVar(&fromBeginning, "from-beginning", false, "begin at the start, unless the group has committed")
	cmd.Flags().StringVar(&offset, "offset", "latest", "begin at this `OFFSET`, or earliest or latest")
	cmd.Flags().Int32SliceVar(&o.Partitions, "partition", nil, "read only this `PARTITION`")
	cmd.Flags().StringVar(&o.Group, "group", "", "the group's `NAME`")
	cmd.Flags().IntVar(&o.Max, "max-messages", 0, "stop after `N` records")
	cmd.Flags().IntVar(&timeoutMs, "timeout-ms", 0, "stop after `N` milliseconds without a record")
	cmd.Flags().StringVar(&isolation, "isolation-level", "", "read_committed or read_uncommitted")
	return c.addFlags(cmd, "consumer")
}

// format writes a record as Kafka's default formatter does.
func format(r *kgo.Record, properties map[string]string) string {
	text := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return string(b)
	}
	var headers []string
	for _, h := range r.Headers {
		headers = append(headers, h.Key+":"+text(h.Value))
	}
	timeKind := "CreateTime:"
	if r.Attrs.TimestampType() == 1 {
		timeKind = "LogAppendTime:"
	}
	var fields []string
	add := func(name, byDefault, field string) {
		if isTrue(cmp.Or(properties["print."+name], byDefault)) {
			fields = append(fields, field)
		}
	}
	add("timestamp", "false", fmt.Sprint(timeKind, r.Timestamp.UnixMilli()))
	add("partition", "false", fmt.Sprint("Partition:", r.Partition))
	add("offset", "false", fmt.Sprint("Offset:", r.Offset))
	add("headers", "false", cmp.Or(strings.Join(headers, ","), "NO_HEADERS"))
	add("key", "false", text(r.Key))
	add("value", "true", text(r.Value))
	return strings.Join(fields, cmp.Or(properties["key.separator"], "\t"))
}
