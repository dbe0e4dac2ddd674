//go:build compat

package proctest

import (
	"fmt"
	"os/exec"
	"strconv"
	"time"
)

// Usage measures the running process, without its children.
func (p *Process) Usage() (Usage, error) {
	line, err := exec.Command("ps", "-o", "rss=", "-o", "time=", "-p", strconv.Itoa(p.cmd.Process.Pid)).Output()
	if err != nil {
		return Usage{}, err
	}
	var kib int64
	var minutes, seconds float64
	if _, err := fmt.Sscanf(string(line), "%d %f:%f", &kib, &minutes, &seconds); err != nil {
		return Usage{}, fmt.Errorf("reading %q from ps: %w", line, err)
	}
	cpu := time.Duration((60*minutes + seconds) * float64(time.Second))
	return Usage{RSS: kib << 10, PeakRSS: kib << 10, CPU: cpu}, nil
}
