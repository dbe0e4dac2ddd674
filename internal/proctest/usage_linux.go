//go:build compat

package proctest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage measures the running process, without its children.
func (p *Process) Usage() (Usage, error) {
	pid := p.cmd.Process.Pid
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	var usage Usage
	for name, field := range map[string]*int64{"VmRSS:": &usage.RSS, "VmHWM:": &usage.PeakRSS} {
		_, rest, _ := strings.Cut(string(status), name)
		if _, err := fmt.Sscan(rest, field); err != nil {
			return Usage{}, fmt.Errorf("reading %s of process %d: %w", name, pid, err)
		}
		*field <<= 10
	}
	// The clock that clock_getcpuclockid(3) names counts nanoseconds; /proc counts 10 ms ticks.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|2), &cpu); err != nil {
		return Usage{}, fmt.Errorf("reading the CPU clock of process %d: %w", pid, err)
	}
	usage.CPU, usage.Compiling = time.Duration(cpu.Nano()), compiling(pid)
	return usage, nil
}

// compiling adds up the threads that HotSpot names as its compilers. One that ends meanwhile counts for nothing.
func compiling(pid int) (sum time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		if name, _ := os.ReadFile(thread + "/comm"); strings.Contains(string(name), " CompilerThre") {
			var ran time.Duration
			stat, _ := os.ReadFile(thread + "/schedstat")
			_, _ = fmt.Sscan(string(stat), &ran)
			sum += ran
		}
	}
	return sum
}
