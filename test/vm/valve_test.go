//go:build vm

package vm

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// valve is a simulated controller on a serial line. It outlasts the device's
// power, calibrates at every request, and counts that.
type valve struct {
	mu sync.Mutex
	// calibrations has the release that asked for each.
	calibrations []string
	// stalled is whether the next calibration's answer waits, and waiting is to whom it would go.
	stalled bool
	waiting *line
}

// plan makes a release calibrate once. Without a query, a lost answer needs an operator.
func (*valve) plan(release string) string {
	return fmt.Sprintf(`release = %q

[[effect]]
name = "calibrate-valve"
class = "external"
once_per = "release"
on = "post-install"
run = ["valve", "calibrate", %[1]q]
on_unknown = "hold"
timeout = "1h"
`, release)
}

func (v *valve) serve(device *line) {
	defer device.Close()
	for {
		request, err := device.ReadString('\n')
		if err != nil {
			return
		}
		if _, release, found := strings.Cut(strings.TrimSpace(request), "calibrate "); found {
			v.calibrate(release, device)
		}
	}
}

func (v *valve) calibrate(release string, device *line) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.calibrations = append(v.calibrations, release)
	if v.stalled {
		v.stalled, v.waiting = false, device
	} else {
		fmt.Fprintln(device.Conn, 0)
	}
}

// stall keeps back the answer to the next calibration, which is done all the same.
func (v *valve) stall() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stalled, v.waiting = true, nil
}

func (v *valve) owesAnswer() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.waiting != nil
}

func (v *valve) answer() {
	v.mu.Lock()
	defer v.mu.Unlock()
	fmt.Fprintln(v.waiting.Conn, 0)
}

func (v *valve) counted() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.calibrations)
}
