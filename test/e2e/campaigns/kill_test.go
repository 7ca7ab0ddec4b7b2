package campaigns_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// killScenario starts with slot B holding 1.9 and being primary, so that no
// status left over from that install may pass for the new one's.
const killScenario = `board
bundle 1.9
bundle 2.0
by-hand 1.9.raucb
configure 'reboot = "manual"'
sign 42 2.0.raucb
agent start
hold POINT
exec pawl submit 42.jws --bundle 2.0.raucb
reached POINT
`

const (
	// Nothing may be retried or called written, and a grant then finishes the job.
	unfinished = `await attempts.0.state interrupted
await hold_code budget-spent
installs 2
exec pawl retry
await attempts.1.state written
reboot
await attempts.1.state confirmed
`
	finished = `await-log written install-finished
reboot
await attempts.0.state confirmed
installs 2
`
	endsCurrent = `remember SLOT observed.booted
booted $SLOT
holds $SLOT 'rootfs 2.0'
status observed.version 2.0
`
)

// writeKillTable writes a scenario for each point of an install and each victim.
func writeKillTable(t *testing.T) []string {
	var files []string
	dir := t.TempDir()
	for _, point := range []rig.Point{rig.BeforeFirstImage, rig.MidWrite, rig.InFirstHook, rig.InSecondHook, rig.BeforeActivation, rig.AfterActivation} {
		ifCut := unfinished
		if point == rig.AfterActivation {
			ifCut = finished
		}
		for victim, story := range map[string]string{
			"agent": "agent kill\nagent start\nat-rest\nstatus attempts.0.state dispatched\nagent kill\nrelease POINT\nagent start\n" + finished,
			"rauc":  "service restart\n" + ifCut,
			"both":  "agent kill\nservice restart\nagent start\n" + ifCut,
			"power": "reboot\n" + ifCut,
		} {
			file := filepath.Join(dir, fmt.Sprintf("kill_%s_%s.txtar", victim, point))
			rigtest.Must(t, os.WriteFile(file, []byte(strings.ReplaceAll(killScenario+story+endsCurrent, "POINT", string(point))), 0o644))
			files = append(files, file)
		}
	}
	return files
}
