package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm/klamm/internal/faults"
	"github.com/klamm/klamm/internal/plain"
)

func faultCommand() *cobra.Command {
	cmd := family("fault", "Make klamm dev misbehave, and wait for its groups",
		faultAdd(), faultList(),
		faultCall("remove ID", "Remove a rule", "remove 1", http.MethodDelete, "faults/%s", nil),
		faultCall("clear", "Remove every rule, and the pose", "clear", http.MethodDelete, "faults", nil),
		faultCall("stop BROKER", "Stop a broker, as SIGTERM would", "stop 2", http.MethodPost, "brokers/%s/stop", nil),
		faultCall("crash BROKER", "Stop a broker, as kill -9 would", "crash 2", http.MethodPost, "brokers/%s/crash", nil),
		faultCall("restart BROKER", "Start a broker again", "restart 2", http.MethodPost, "brokers/%s/restart", nil),
		faultCall("rebalance GROUP", "Force a rebalance", "rebalance billing", http.MethodPost, "groups/%s/rebalance", nil),
		faultCall("compact TOPIC", "Compact a topic now", "compact prices", http.MethodPost, "topics/%s/compact", nil),
		faultMoveLeader(), faultWait(), faultPose(),
		faultCall("reset", "Delete everything, and start a new cluster on the same ports", "reset", http.MethodPost, "reset", nil))
	cmd.PersistentFlags().String("http", "localhost:8092", "the `HOST:PORT` of the console")
	cmd.PersistentFlags().String("user", "", "log in as `NAME:PASSWORD`")
	return withJSON(cmd)
}

// callConsole reads the answer into result.
func callConsole(cmd *cobra.Command, method, path string, body, result any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	addr := strings.TrimPrefix(cmd.Flag("http").Value.String(), "http://")
	req, err := http.NewRequestWithContext(cmd.Context(), method, "http://"+addr+"/api/"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	if name, password, given := strings.Cut(cmd.Flag("user").Value.String(), ":"); given {
		req.SetBasicAuth(name, password)
	} else if name != "" {
		return errors.New("--user takes NAME:PASSWORD")
	}
	resp, err := (&http.Client{Timeout: 2 * time.Minute}).Do(req)
	if err != nil {
		return fmt.Errorf("%w. Is klamm dev running? Name its console with --http", err)
	}
	defer resp.Body.Close()
	answer := json.NewDecoder(io.LimitReader(resp.Body, 64<<20))
	if resp.StatusCode != http.StatusOK {
		var refusal struct{ Error string }
		_ = answer.Decode(&refusal) // without one, the status will do
		return errors.New(cmp.Or(refusal.Error, addr+" answers "+resp.Status))
	}
	return answer.Decode(result)
}

// faultCall makes a command whose argument, if it has one, goes into the path. It prints only with --json.
func faultCall(use, short, example, method, path string, body func(args []string) any) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: "  klamm fault " + example, Args: takes(cobra.ExactArgs(strings.Count(use, " "))),
		RunE: func(cmd *cobra.Command, args []string) error {
			var sent, result any
			if body != nil {
				sent = body(args)
			}
			if len(args) > 0 {
				path = strings.Replace(path, "%s", url.PathEscape(args[0]), 1)
			}
			if err := callConsole(cmd, method, path, sent, &result); err != nil {
				return err
			}
			return show(cmd, result, nil)
		},
	}
}

func faultPose() *cobra.Command {
	return faultCall("pose RELEASE", "Offer clients only the versions of an older Kafka", "pose 2.8", http.MethodPost, "pose",
		func(args []string) any { return map[string]string{"release": args[0]} })
}

func faultMoveLeader() *cobra.Command {
	var partition, to int32
	cmd := faultCall("move-leader TOPIC", "Have another replica of the ISR lead", "move-leader orders --partition 0 --to 3", http.MethodPost, "topics/%s/leader",
		func([]string) any {
			if to == 0 {
				return map[string]int32{"partition": partition}
			}
			return map[string]int32{"partition": partition, "broker": to}
		})
	cmd.Flags().Int32VarP(&partition, "partition", "p", 0, "the partition's `NUMBER`")
	cmd.Flags().Int32Var(&to, "to", 0, "the new leader's `ID` (default the next in the ISR)")
	return cmd
}

func faultWait() *cobra.Command {
	var until string
	var members int
	var timeout time.Duration
	cmd := faultCall("wait GROUP", "Wait until a group is stable, or has no lag", "wait billing --until no-lag", http.MethodPost, "groups/%s/wait",
		func([]string) any {
			return map[string]any{"until": until, "members": members, "timeout_ms": timeout.Milliseconds()}
		})
	cmd.Flags().StringVar(&until, "until", "stable", "the `CONDITION`: stable or no-lag")
	cmd.Flags().IntVar(&members, "members", 0, "and until it has `N` members")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "fail after this `TIME`, at most 50s")
	offer(cmd, "until", "stable", "no-lag")
	return cmd
}

func faultAdd() *cobra.Command {
	var r faults.Rule
	var delay time.Duration
	cmd := &cobra.Command{
		Use: "add ACTION", Short: "Add a rule: " + strings.Join(faults.Actions, ", "), ValidArgs: faults.Actions, Args: takes(cobra.ExactArgs(1)),
		Example: `  klamm fault add error --error NOT_ENOUGH_REPLICAS --api Produce --topic orders --times 3
  klamm fault add lose-reply --api Produce --chance 0.1 --seed 7
  klamm fault add delay --delay 2s --client billing
  klamm fault add stall --broker 3`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Action, r.DelayMillis = args[0], delay.Milliseconds()
			if err := callConsole(cmd, http.MethodPost, "faults", r, &r); err != nil {
				return err
			}
			return show(cmd, r, ruleTable(r))
		},
	}
	cmd.Flags().StringVar(&r.API, "api", "", "only requests of the API with this `NAME`")
	cmd.Flags().StringVar(&r.Client, "client", "", "only those with this client `ID`")
	cmd.Flags().StringVar(&r.Topic, "topic", "", "only those that name this `TOPIC`")
	cmd.Flags().Int32Var(&r.Broker, "broker", 0, "only those to the broker with this `ID`; for stall, the follower")
	cmd.Flags().StringVar(&r.Error, "error", "", "the error's `NAME` or number")
	cmd.Flags().DurationVar(&delay, "delay", 0, "the delay's `TIME`")
	cmd.Flags().IntVarP(&r.Times, "times", "n", 0, "hit only `N` requests (default all)")
	cmd.Flags().Float64Var(&r.Chance, "chance", 0, "hit only this `SHARE` of them, from 0 to 1")
	cmd.Flags().Uint64Var(&r.Seed, "seed", 0, "the `NUMBER` that decides which")
	return cmd
}

func faultList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the rules, and their hits", Example: "  klamm fault list", Args: takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var all struct {
				Rules []faults.Rule `json:"rules"`
				Pose  string        `json:"pose"`
			}
			if err := callConsole(cmd, http.MethodGet, "faults", nil, &all); err != nil {
				return err
			}
			table := ruleTable(all.Rules...)
			if all.Pose != "" {
				table = append(plain.Table{{"posing as Kafka " + all.Pose}, nil}, table...)
			}
			return show(cmd, all, table)
		},
	}
}

func ruleTable(rules ...faults.Rule) plain.Table {
	table := plain.Table{{"ID", "ACTION", "API", "CLIENT", "TOPIC", "BROKER", "CHANCE", "HITS"}}
	for _, r := range rules {
		action, hits := cmp.Or(r.Error, r.Action), fmt.Sprint(r.Hits)
		if r.DelayMillis > 0 {
			action += fmt.Sprintf(" %d ms", r.DelayMillis)
		}
		if r.Times > 0 {
			hits += fmt.Sprint(" of ", r.Times)
		}
		table.Add(r.ID, action, r.API, r.Client, r.Topic, plain.Known(cmp.Or(r.Broker, -1)), cmp.Or(r.Chance, 1), hits)
	}
	return table
}
