package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func consumeCommand() *cobra.Command {
	c := new(connection)
	var o remote.Consumption
	var from string
	var verbose, uncommitted bool
	cmd := &cobra.Command{
		Use: "consume TOPIC", Short: "Print a topic's records",
		Long: "Print each record's value on a line. At a terminal, what is not printable is escaped.",
		Example: `  klamm consume greetings --to-end
  klamm consume orders --from 10m --verbose
  klamm consume orders --group billing --max 100 --json`,
		Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(topicNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) (err error) {
			if o.From, err = remote.ParsePosition(from, time.Now()); err != nil {
				return err
			}
			o.Topic, o.Committed = args[0], !uncommitted
			info, err := os.Stdout.Stat()
			terminal := err != nil || info.Mode()&os.ModeCharDevice != 0
			return client.Consume(cmd.Context(), o, func(r *kgo.Record) (err error) {
				switch {
				case wantsJSON(cmd):
					return printJSON(cmd, recordOf(r))
				case verbose:
					_, err = fmt.Fprintln(cmd.OutOrStdout(), recordLine(r))
				case terminal:
					_, err = fmt.Fprintln(cmd.OutOrStdout(), plain.Text(string(r.Value)))
				default:
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", r.Value)
				}
				return err
			})
		}),
	}
	cmd.Flags().StringVarP(&from, "from", "f", "start", "begin at this `POSITION`, unless the group has committed: "+remote.Positions)
	cmd.Flags().StringVarP(&o.Group, "group", "g", "", "read as a member of this `GROUP`, and commit what was printed")
	cmd.Flags().Int32SliceVarP(&o.Partitions, "partition", "p", nil, "read only these partitions' `NUMBERS`")
	cmd.Flags().BoolVarP(&o.ToEnd, "to-end", "e", false, "stop at the end that the topic has now")
	cmd.Flags().IntVarP(&o.Max, "max", "n", 0, "stop after `N` records")
	cmd.Flags().BoolVar(&uncommitted, "uncommitted", false, "show the records of open and aborted transactions too")
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "show each record's place, time, key and headers too")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("group", c.complete(groupNames)))
	offer(cmd, "from", "start", "end")
	return c.addFlags(cmd)
}

const millisecondTime = "2006-01-02T15:04:05.000Z07:00"

func quoted(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%q", b)
}

func recordLine(r *kgo.Record) string {
	words := []string{fmt.Sprintf("%d@%d", r.Partition, r.Offset), r.Timestamp.UTC().Format(millisecondTime), "key=" + quoted(r.Key)}
	for _, h := range r.Headers {
		words = append(words, fmt.Sprintf("header:%q=%s", h.Key, quoted(h.Value)))
	}
	return strings.Join(append(words, "value="+quoted(r.Value)), " ")
}

type jsonRecord struct {
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp int64        `json:"timestamp"`
	Key       any          `json:"key"`
	Value     any          `json:"value"`
	Headers   []jsonHeader `json:"headers"`
}

type jsonHeader struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
}

func recordOf(r *kgo.Record) jsonRecord {
	record := jsonRecord{r.Topic, r.Partition, r.Offset, r.Timestamp.UnixMilli(), jsonBytes(r.Key), jsonBytes(r.Value), []jsonHeader{}}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, jsonHeader{h.Key, jsonBytes(h.Value)})
	}
	return record
}

// jsonBytes is null, a string, or {"base64": ...} for bytes that a JSON string would spoil.
func jsonBytes(b []byte) any {
	switch {
	case b == nil:
		return nil
	case utf8.Valid(b):
		return string(b)
	}
	return map[string]string{"base64": base64.StdEncoding.EncodeToString(b)}
}
