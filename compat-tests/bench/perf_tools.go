//go:build compat

package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

var (
	producerTool    = &metric{name: "ProducerPerformance", unit: "records/s", more: true}
	producerToolCPU = &metric{name: "Broker CPU for that", unit: "s/million"}
	consumerTool    = &metric{name: "ConsumerPerformance", unit: "records/s", more: true}
	consumerToolCPU = &metric{name: "Broker CPU for that", unit: "s/million"}
	toolsPeak       = &metric{name: "Peak memory", unit: "MiB"}
)

// perfTools runs Kafka's own load tools on their defaults, twice, and takes the rates that they print the second time.
var perfTools = workload{
	name: "perf-tools", metrics: []*metric{producerTool, producerToolCPU, consumerTool, consumerToolCPU, toolsPeak},
	peers: []harness.Kind{kafka}, once: true, measure: measurePerfTools,
}

func measurePerfTools(ctx context.Context, broker *harness.Broker) (sample, error) {
	const millions, records = 3, "3000000"
	s := sample{}
	for _, topic := range []string{"warm-up", "measured"} {
		if err := createTopic(ctx, broker.Addr, topic, roundPartitions, 1, nil); err != nil {
			return nil, err
		}
		for _, tool := range []struct {
			class     string
			args      []string
			printed   string
			rate, cpu *metric
		}{
			{"ProducerPerformance", []string{"--record-size", "100", "--throughput", "-1"}, records + ` records sent, ([\d.]+) records/sec`, producerTool, producerToolCPU},
			{"ConsumerPerformance", []string{"--group", topic}, `, 300\d{4}, ([\d.]+),`, consumerTool, consumerToolCPU},
		} {
			args := append([]string{"--bootstrap-server", broker.Addr, "--topic", topic, "--num-records", records}, tool.args...)
			var output harness.Output
			c, err := costOf(broker, func() (err error) {
				output, err = harness.JavaWith([]string{"-Xmx512m", "-Duser.language=en"}, "org.apache.kafka.tools."+tool.class, args...).Run(ctx)
				return err
			})
			if err != nil {
				return nil, err
			}
			match := regexp.MustCompile(tool.printed).FindStringSubmatch(output.Stdout)
			if match == nil {
				return nil, fmt.Errorf("%s has not got through all records: %s", tool.class, output.Stdout)
			}
			if s[tool.rate], err = strconv.ParseFloat(match[1], 64); err != nil {
				return nil, err
			}
			s[tool.cpu], s[toolsPeak] = c.CPU.Seconds()/millions, mebibytes(c.Peak)
		}
	}
	return s, nil
}
