//go:build powercut

package powercut

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// These only say when to cut. No check depends on what the agent got done by then.
const (
	lookInterval = 20 * time.Millisecond
	shortIdle    = 40 * time.Millisecond
)

// restsFor reports that the agent has newly asked for a reboot, or that the board has slept for so long since
// it last wrote. Time in which it waits for a core does not count, so a busy machine moves no cut.
func (b *board) restsFor(idle time.Duration) func() bool {
	calls, slept, hadAsked := 0, time.Duration(0), b.rauc.RebootRequested()
	return func() bool {
		if now := b.tap.calls(); now != calls {
			calls, slept = now, 0
		} else if b.isAsleep() {
			slept += lookInterval
		}
		return (b.rauc.RebootRequested() && !hadAsked) || slept >= idle
	}
}

// isAsleep also looks at this process, which has the tap, the targets and the fleet. One of its threads is looking.
func (b *board) isAsleep() bool {
	return awakeThreads("/proc/self") <= 1 && awakeThreads(fmt.Sprintf("/proc/%d/root/proc/[1-9]*", b.agent.PID())) == 0
}

// awakeThreads counts those that run, or wait for a core or a disk.
func awakeThreads(processes string) (count int) {
	paths, _ := filepath.Glob(processes + "/task/*/stat") // The pattern is valid.
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // The thread may have ended.
		if bytes.Contains(stat, []byte(") R ")) || bytes.Contains(stat, []byte(") D ")) {
			count++
		}
	}
	return count
}
