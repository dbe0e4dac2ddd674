//go:build compat

package main

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klamm/klamm/compat-tests/internal/harness"
)

const (
	roundTime = 1500 * time.Millisecond
	// roundBytes ends a round sooner, so that a run stays in the page cache.
	roundBytes     = 200 << 20
	measuredRounds = 3

	// A JVM is warm once its compilers take less than this share of a core.
	warmShare     = 0.1
	longestWarmUp = 3 * time.Minute
)

// cost is what some work took. CPU is the brokers', and Peak their most memory since they started.
type cost struct {
	Time, CPU, Compiling time.Duration
	RSS, Peak            int64
	Units                float64 // of work
}

func (c cost) perSecond() float64     { return c.Units / c.Time.Seconds() }
func (c cost) cpuMicrosEach() float64 { return microseconds(c.CPU) / c.Units }
func (c cost) percentOfCore() float64 { return 100 * c.CPU.Seconds() / c.Time.Seconds() }

// meter is a broker or a cluster.
type meter interface{ Usage() (harness.Usage, error) }

func costOf(brokers meter, work func() error) (cost, error) {
	before, errBefore := brokers.Usage()
	began := time.Now()
	err := work()
	took := time.Since(began)
	after, errAfter := brokers.Usage()
	c := cost{Time: took, CPU: after.CPU - before.CPU, Compiling: after.Compiling - before.Compiling, RSS: after.RSS, Peak: after.PeakRSS}
	return c, errors.Join(errBefore, err, errAfter)
}

// warmed repeats a round until the brokers are warm, and then three times more. Of those it returns the one with the
// middle rate. A round says how many units of work it did.
func warmed(brokers meter, round func() (int, error)) (cost, error) {
	measure := func() (cost, error) {
		var units int
		primed := primeMemory()
		c, err := costOf(brokers, func() (err error) {
			units, err = round()
			return err
		})
		c.Units = float64(units)
		return c, errors.Join(primed, err)
	}
	for began := time.Now(); ; {
		c, err := measure()
		if err != nil {
			return cost{}, err
		}
		if c.Compiling.Seconds() < warmShare*c.Time.Seconds() {
			break
		}
		if time.Since(began) > longestWarmUp {
			return cost{}, errors.New("the JVM never stops compiling")
		}
	}
	costs := make([]cost, measuredRounds)
	for i := range costs {
		var err error
		if costs[i], err = measure(); err != nil {
			return cost{}, err
		}
	}
	peak := costs[measuredRounds-1].Peak
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.perSecond(), b.perSecond()) })
	middle := costs[measuredRounds/2]
	middle.Peak = peak
	return middle, nil
}

// primeMemory touches and frees as much memory as a round writes. In a virtual machine the first use of a page costs
// more than a write to it, and would fall on whichever broker goes first.
func primeMemory() error {
	memory, err := unix.Mmap(-1, 0, 2*roundBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	for at, page := 0, unix.Getpagesize(); at < len(memory); at += page {
		memory[at] = 1
	}
	return unix.Munmap(memory)
}
