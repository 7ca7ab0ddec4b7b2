//go:build powercut

package powercut

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestHoldUnderRandomCuts(t *testing.T) { holdStory.play(t, liveThroughHolds) }

const holdLasts = "a hold lasts"

// fleetBoard follows the campaigns of a fleet server.
type fleetBoard struct {
	*board
	*link
}

func newFleetBoard(d *device) fleetBoard {
	l := newLink(d)
	settings := fmt.Sprintf("[fleet]\nurl = %q\nenrolment_token_file = %q\n", l.url, d.write("enrolment-token", l.fleet.EnrolmentToken))
	return fleetBoard{newBoard(d, someRebootSetting(d)+settings), l}
}

// Each campaign is paused before the dispatch or with the slot written, and later resumed.
func liveThroughHolds(d *device) {
	b := newFleetBoard(d)
	for release := range 3 {
		version := fmt.Sprint(release + 2)
		isWritten := d.random.IntN(4) > 0
		b.setReady(isWritten)
		if b.launch(version); isWritten {
			b.awaitWritten(version)
		} else {
			b.await("the device to wait for the product", func(status protocol.Status) bool { return status.HoldCode == reason.NotReady })
		}
		d.story = holdStory
		b.pause(version)
		b.stayHeld(version)
		b.resume(version)
		d.story = installStory
		b.install(version, 0)
	}
}

// launch starts a campaign that is named after its version, and that no failure halts.
func (b fleetBoard) launch(version string) {
	content, err := os.Open(b.build(version).Path)
	rigtest.Must(b, err)
	defer content.Close()
	bundle := fleettest.Get(b.fleet.Bundles.Upload(b.Context(), fleettest.Admin, fleet.BundleInfo{Version: version, Compatible: rig.Compatible}, content))(b)
	spec := fleet.Spec{Name: "v" + version, Bundle: bundle.SHA256, Selector: "all", Waves: []int{100}, MaxFailurePercent: 100}
	fleettest.Get(b.fleet.Campaigns.Create(b.Context(), fleettest.Admin, spec))(b)
}

// pause lives until the device has told the fleet that it is held, and would not boot into a waiting slot.
func (b fleetBoard) pause(version string) {
	b.takeReports()
	acknowledged := false
	b.rules[holdLasts] = func(protocol.Status) {
		reports := b.takeReports()
		b.require(!acknowledged || !slices.Contains(reports, false), nothingLost, "the device had saved the hold, and now reports none")
		acknowledged = acknowledged || slices.Contains(reports, true)
	}
	b.live(part{
		name: "the pause", roughBoots: 3,
		begin: func() {
			fleettest.Get(b.fleet.Campaigns.Pause(b.Context(), fleettest.Admin, "v"+version, fleet.Seen{}))(b)
		},
		// A slot that the cut left first in the boot order starts, and only its confirmed stage waits.
		over: func(protocol.Status) bool { return acknowledged && (b.running() == version || !b.canBoot(version)) },
	})
}

// stayHeld cuts the power of a held device, mostly with no fleet to remind it.
func (b fleetBoard) stayHeld(version string) {
	defer b.forbidInstalls(nothingWhileHeld)()
	defer b.forbidStage(version, nothingWhileHeld)()
	if b.running() != version {
		defer b.forbidBoot(version, nothingWhileHeld)()
	}
	b.setReady(true)
	b.setDown(true)
	boots := 2 + b.random.IntN(2)
	b.live(part{name: "the hold", roughBoots: boots, over: func(protocol.Status) bool {
		b.setDown(b.random.IntN(2) == 0)
		boots--
		return boots == 0
	}})
	b.setDown(false)
}

// resume lives until the device has gone on. A slot that has waited must start with no second write.
func (b fleetBoard) resume(version string) {
	delete(b.rules, holdLasts)
	installs := b.rauc.InstallsStarted()
	last := lastAttempt(b.status())
	waits := last.Version == version && last.State == protocol.Written && !b.started[version]
	if waits {
		defer b.forbidInstalls(nothingRepeated)()
	}
	b.live(part{
		name: "the resume", roughBoots: 3,
		begin: func() {
			fleettest.Get(b.fleet.Campaigns.Resume(b.Context(), fleettest.Admin, "v"+version, fleet.ResumeRequest{}))(b)
		},
		over: func(protocol.Status) bool { return b.running() == version || b.rauc.InstallsStarted() > installs },
	})
	if waits {
		b.complete()
	}
}
