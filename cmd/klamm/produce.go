package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm/klamm/internal/remote"
)

func produceCommand() *cobra.Command {
	c := new(connection)
	var p remote.Production
	var key, null string
	var headers []string
	cmd := &cobra.Command{
		Use: "produce TOPIC", Short: "Write each line of standard input as a record",
		Long: "Write each line of standard input as a record, with acks=all. With --json, print where each was stored.",
		Example: `  echo hello | klamm produce greetings
  printf 'alice:3\nbob:5\n' | klamm produce orders --key-separator : --header source=shell`,
		Args: takes(cobra.ExactArgs(1)), ValidArgsFunction: c.complete(topicNames),
		RunE: c.run(func(cmd *cobra.Command, client *remote.Client, args []string) error {
			if p.Topic = args[0]; cmd.Flags().Changed("key") {
				p.Key = []byte(key)
			}
			if cmd.Flags().Changed("null") {
				p.Null = &null
			}
			for _, header := range headers {
				name, value, ok := strings.Cut(header, "=")
				if !ok {
					return fmt.Errorf("--header takes NAME=VALUE, not %q", header)
				}
				p.Headers = append(p.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
			}
			var printing error
			err := client.Produce(cmd.Context(), p, cmd.InOrStdin(), func(stored remote.Produced) {
				if wantsJSON(cmd) && printing == nil {
					printing = printJSON(cmd, stored)
				}
			})
			return cmp.Or(err, printing)
		}),
	}
	cmd.Flags().StringVarP(&key, "key", "k", "", "give every record this `KEY`")
	cmd.Flags().StringVarP(&p.KeySeparator, "key-separator", "K", "", "take each key from before this `TEXT` in the line")
	cmd.Flags().StringArrayVarP(&headers, "header", "H", nil, "add the header `NAME=VALUE`; may be repeated")
	cmd.Flags().StringVar(&null, "null", "", "take a key or a value that is this `TEXT` as null")
	cmd.Flags().StringVarP(&p.Partition, "partition", "p", "hash", "a partition's `NUMBER`, round-robin, or hash: by key, as Java's client does")
	cmd.Flags().StringVarP(&p.Compression, "compression", "z", "none", "the `CODEC`: none, gzip, snappy, lz4 or zstd")
	cmd.MarkFlagsMutuallyExclusive("key", "key-separator")
	offer(cmd, "partition", "hash", "round-robin")
	offer(cmd, "compression", "none", "gzip", "snappy", "lz4", "zstd")
	return c.addFlags(cmd)
}
