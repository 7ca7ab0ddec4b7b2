// Package campaigns_test runs the shipped agent against a real RAUC. Besides the
// commands of package script, its scenarios have:
//
//	board [FLAG...]          boot a board and provision it; see boardFlags
//	bundle VERSION [FLAG...] make VERSION.raucb; see bundleFlags
//	agent start|stop|kill    a started agent also starts with every boot
//	at-rest                  wait until the agent has nothing more that it can do
//	reboot [-asked|-hangs]   -asked waits for reboot_command; with -hangs the primary slot never boots
//	reboot -into SLOT        as from the boot menu
//	reads fail|failed|work   make the bootloader unreadable, wait until that was met, end it
//	power-cut
//	service kill|restart|stall|resume|forget
//	hold|reached|release|fail POINT    stop an install at a rig.Point
//	lock FILE, unlock        stop the agent at one of the state's locks
//	by-hand BUNDLE           run rauc install
//	installs N               how many installs RAUC has begun, by its own log
//	booted|primary|bootable SLOT, holds SLOT CONTENT, reboot-asked
//	lines FILE N, await-file FILE [REGEXP]
//	web start|down|halfway|up          serve the scenario's directory at $WEB
//	stand-in start|down|up             a stand-in for the fleet; start ends the config with [fleet]
//	stand-in hold|lift|send [FILE [URL]]   change its hold, or deliver a statement, or both at once
//	stand-in sees held|free            wait until the device reports that
//
// The scenarios in testdata/boot run once for each of the backends that their first line names.
//
// The condition [rauc:N] holds on RAUC 1.N or later.
package campaigns_test

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

func TestMain(m *testing.M) { rigtest.Main(m) }

func TestScenarios(t *testing.T) {
	rigtest.Require(t)
	rigtest.Program(t, "pawl/examples/screen")
	bundles := &bundleShelf{dir: t.TempDir(), pawl: rigtest.Pawl(t)}
	script.Run(t, testscript.Params{
		Files: append(writeKillTable(t), writeBootTable(t)...),
		Cmds: script.Commands{
			"board": newBench, "bundle": bundles.take, "web": on((*bench).web), "lines": countLines, "await-file": awaitFile,
			"agent": on((*bench).controlAgent), "at-rest": on((*bench).awaitRest),
			"reboot": on((*bench).reboot), "power-cut": on((*bench).powerCut), "service": on((*bench).controlService),
			"hold": on((*bench).hold), "reached": on((*bench).reached), "release": on((*bench).release), "fail": on((*bench).fail),
			"reads": on((*bench).reads), "stand-in": on((*bench).controlStandIn),
			"lock": on((*bench).lock), "unlock": on((*bench).unlock),
			"by-hand": on((*bench).byHand), "installs": on((*bench).installs), "reboot-asked": on((*bench).rebootAsked),
			"booted": on((*bench).booted), "primary": on((*bench).primary), "bootable": on((*bench).bootable), "holds": on((*bench).holds),
		},
		Condition: rigtest.HasRAUC,
	})
}
