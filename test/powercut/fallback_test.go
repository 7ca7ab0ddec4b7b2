//go:build powercut

package powercut

import (
	"fmt"
	"testing"

	"pawl/internal/wire/protocol"
)

func TestFallBackUnderRandomCuts(t *testing.T) { fallBackStory.play(t, liveThroughFallBacks) }

// One good release comes among those that fail, so that both slots are fallen back to.
func liveThroughFallBacks(d *device) {
	b := newOfflineBoard(d, "")
	good := 3 + d.random.IntN(3)
	for release := 2; release < 7; release++ {
		version := fmt.Sprint(release)
		b.sick[version], d.story = release != good, installStory
		if b.offer(version); release == good {
			b.install(version, 0)
		} else {
			b.fallBack(b.awaitWritten(version))
		}
	}
}

// fallBack starts a release that fails its check or hangs, and lives until it is left.
func (b offlineBoard) fallBack(written protocol.Attempt) {
	before := b.running()
	b.forbidStage(written.Version, nothingInvented)
	defer b.forbidInstalls(nothingRepeated)()
	b.cutAt(moment{}, nil, b.rauc.RebootRequested)
	b.check()
	if b.random.IntN(5) == 0 {
		b.cameUp(b.rauc.FallBack())
	} else {
		b.powerOn()
	}

	b.story = fallBackStory
	tries := b.bootloader().Tries[written.Slot]
	b.live(part{name: "the fall-back", roughBoots: 5, over: func(protocol.Status) bool {
		// Each of its boots costs a try, unless somebody marks it good.
		left := b.bootloader().Tries[written.Slot]
		passedOver := left == tries && b.rauc.Booted() != written.Slot
		b.require(left == 0 || left < tries || passedOver, somethingBoots, "the failing slot had %d tries, and has %d after another boot", tries, left)
		tries = left
		// The attempt ends first, and a cut may fall before the mark that follows.
		return b.attempts[written.ID].State.Ended() && !b.canBoot(written.Version)
	}})
	state := b.attempts[written.ID].State
	b.require(state == protocol.RolledBack, nothingInvented, "the failing release is %s", state)
	b.require(b.running() == before, somethingBoots, "release %s runs after the fall-back, and not %s", b.running(), before)
	b.forbidBoot(written.Version, somethingBoots)
	b.complete()
}
