//go:build compat

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

// How much a figure may grow when the size grows tenfold. Both leave room for noise and for caches that no longer fit.
const constant, linear = 2, 15

// growing is a figure at a usual size and at ten times that, and how much it grew.
type growing struct{ usual, tenfold, growth *metric }

func newGrowing(name, unit, usual, tenfold string, atMost float64) growing {
	return growing{
		&metric{name: name + ", " + usual, unit: unit}, &metric{name: name + ", " + tenfold, unit: unit},
		&metric{name: "Growth", unit: "times", atMost: atMost},
	}
}

func (g growing) metrics() []*metric { return []*metric{g.usual, g.tenfold, g.growth} }

// set takes the figure for size 0, the usual, and then for size 1.
func (g growing) set(s sample, size int, value float64) {
	if s[g.metrics()[size]] = value; size == 1 {
		s[g.growth] = value / s[g.usual]
	}
}

// A population is something that a broker keeps many of. Its job is to make them and use each once.
type population struct {
	name  string
	usual int
	// job returns what must stay open while the memory is measured.
	job func(ctx context.Context, broker *harness.Broker, count int) ([]*rawConn, error)
}

var populations = []population{
	{"partitions", 1000, makePartitions},
	{"connections", 1000, makeConnections},
	{"groups", 10_000, makeGroups},
	{"members", 300, makeMembers},
	{"producers", 10_000, makeProducers},
}

// gathering has a new group wait for its members, as on a cluster, and makes room for more groups than usual.
var gathering = map[string]string{"group.initial.rebalance.delay.ms": "3000", "klamm.groups.max": "200000", "klamm.groups.max.bytes": "268435456"}

// growthSteps has a workload for each population. Each size gets a broker that has just started on an empty folder.
func growthSteps() (steps []workload) {
	for _, p := range populations {
		usual, tenfold := figure(float64(p.usual))+" "+p.name, figure(float64(10*p.usual))+" "+p.name
		cpu, memory := newGrowing("Broker CPU", "ms", usual, tenfold, linear), newGrowing("Peak memory", "MiB", usual, tenfold, linear)
		measure := func(ctx context.Context, broker *harness.Broker) (sample, error) {
			s := sample{}
			for size, count := range []int{p.usual, 10 * p.usual} {
				c, err := p.measure(ctx, broker, count)
				if err != nil {
					return nil, fmt.Errorf("%d %s: %w", count, p.name, err)
				}
				cpu.set(s, size, milliseconds(c.CPU))
				memory.set(s, size, mebibytes(c.Peak))
			}
			return s, nil
		}
		steps = append(steps, workload{name: "growth-" + p.name, settings: gathering, metrics: slices.Concat(cpu.metrics(), memory.metrics()), measure: measure})
	}
	return steps
}

func (p population) measure(ctx context.Context, broker *harness.Broker, count int) (cost, error) {
	if err := errors.Join(broker.Wipe(), broker.Restart()); err != nil {
		return cost{}, err
	}
	var open []*rawConn
	defer func() {
		for _, conn := range open {
			conn.close()
		}
	}()
	return costOf(broker, func() (err error) {
		open, err = p.job(ctx, broker, count)
		return err
	})
}

var growth = func() workload {
	steps := growthSteps()
	all := workload{name: "growth", settings: gathering, once: true, measure: func(ctx context.Context, broker *harness.Broker) (sample, error) {
		all := sample{}
		for _, step := range steps {
			s, err := step.measure(ctx, broker)
			if maps.Copy(all, s); err != nil {
				return nil, err
			}
		}
		return all, nil
	}}
	for _, step := range steps {
		all.metrics = append(all.metrics, step.metrics...)
	}
	return all
}()
