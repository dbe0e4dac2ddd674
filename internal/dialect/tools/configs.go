package tools

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/plain"
	"github.com/klamm/klamm/internal/remote"
)

func configs() *cobra.Command {
	var c connection
	var kind, name, topic, user, add string
	var unset []string
	cmd := &cobra.Command{
		Args: cobra.NoArgs, Short: "Change a topic's settings, or give a user a SCRAM credential",
		Example: "  kafka-configs --bootstrap-server kafka:9092 --alter --entity-type users --entity-name alice --add-config 'SCRAM-SHA-512=[password=secret]'",
	}
	action := actions(cmd, "alter", "describe")
	cmd.RunE = c.run(func(cmd *cobra.Command, client *remote.Client) error {
		switch name = cmp.Or(name, topic, user); {
		case name != "" && (kind == "topics" || topic != "") && action() == "describe":
			return describeSettings(cmd, client, name)
		case name != "" && (kind == "topics" || topic != ""):
			return alterSettings(cmd, client, name, add, unset)
		case name != "" && (kind == "users" || user != "") && add != "" && unset == nil:
			return addCredentials(cmd, client, name, add)
		}
		return errors.New("this imitation only describes and alters a named topic, and adds SCRAM credentials. Kafka's own tool does the rest")
	})
	cmd.Flags().StringVar(&kind, "entity-type", "", "topics or users")
	cmd.Flags().StringVar(&name, "entity-name", "", "its `NAME`")
	cmd.Flags().StringVar(&topic, "topic", "", "a topic's `NAME`")
	cmd.Flags().StringVar(&user, "user", "", "a user's `NAME`")
	cmd.Flags().StringVar(&add, "add-config", "", "set `key=value,key=[a,b]`")
	cmd.Flags().StringSliceVar(&unset, "delete-config", nil, "unset `key,key`")
	return c.addFlags(cmd, "")
}

// item is one of a list with commas, which do not count within brackets.
var item = regexp.MustCompile(`(?:\[[^\]]*\]|[^,])+`)

func unbracketed(text string) string { return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]") }

func alterSettings(cmd *cobra.Command, client *remote.Client, topic, add string, unset []string) error {
	set, err := pairs(item.FindAllString(add, -1))
	if err != nil {
		return err
	}
	for name, value := range set {
		set[name] = unbracketed(value)
	}
	if err := client.AlterTopic(cmd.Context(), topic, remote.TopicChange{Set: set, Unset: unset}); err != nil {
		return err
	}
	return say(cmd, "Completed updating config for topic %s.", topic)
}

func describeSettings(cmd *cobra.Command, client *remote.Client, topic string) error {
	detail, err := client.DescribeTopic(cmd.Context(), topic)
	if err != nil {
		return err
	}
	lines := []string{"Dynamic configs for topic " + topic + " are:"}
	for _, name := range slices.Sorted(maps.Keys(detail.Settings)) {
		lines = append(lines, plain.Text("  "+name+"="+detail.Settings[name]+" sensitive=false"))
	}
	return say(cmd, "%s", strings.Join(lines, "\n"))
}

// parseCredential reads MECHANISM=[key=value,...].
func parseCredential(text string) (mechanism string, options map[string]string, err error) {
	mechanism, list, _ := strings.Cut(strings.TrimSpace(text), "=")
	options, err = pairs(strings.Split(unbracketed(list), ","))
	for name, value := range options {
		options[name] = strings.Trim(value, `"`)
	}
	if err != nil || options["password"] == "" { // the error may quote a part of the password
		return "", nil, errors.New("a credential is SCRAM-SHA-256=[password=PASSWORD] or SCRAM-SHA-512=[password=PASSWORD]")
	}
	return mechanism, options, nil
}

func addCredentials(cmd *cobra.Command, client *remote.Client, user, list string) error {
	for _, text := range item.FindAllString(list, -1) {
		mechanism, options, err := parseCredential(text)
		if err != nil {
			return err
		}
		iterations, err := strconv.ParseInt(cmp.Or(options["iterations"], "4096"), 10, 32)
		if err != nil {
			return fmt.Errorf("iterations: %w", err)
		}
		if err := client.SetPassword(cmd.Context(), user, mechanism, options["password"], int32(iterations)); err != nil {
			return err
		}
	}
	return say(cmd, "Completed updating config for user %s.", plain.Text(user))
}
