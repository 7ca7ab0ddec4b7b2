//go:build powercut

package powercut

import (
	"fmt"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

const markNeverFalls = "the mark never falls"

// offlineBoard has no fleet, and gets its statements as files.
type offlineBoard struct {
	*board
	ordering *ordering
}

func newOfflineBoard(d *device, settings string) offlineBoard {
	b := offlineBoard{newBoard(d, settings), newOrdering(d)}
	b.rules[markNeverFalls] = b.ordering.shown
	return b
}

// sign returns the place of a new intent, and the command that submits it. Without a version it is a tombstone.
func (b offlineBoard) sign(version string) (index int, submit []string) {
	if version == "" {
		index = b.ordering.issue(statement.Artifact{})
		return index, []string{"submit", b.ordering.files[index]}
	}
	bundle := b.build(version)
	index = b.ordering.issue(statement.Artifact{SHA256: bundle.SHA256, Size: bundle.Size})
	return index, []string{"submit", b.ordering.files[index], "--bundle", bundle.Path}
}

func (b offlineBoard) offer(version string) {
	index, submit := b.sign(version)
	b.ordering.answered(index, b.run(submit...))
}

// recall cancels a release wherever its install has got to.
func (b offlineBoard) recall(version string) {
	b.offer("")
	b.forbidStage(version, nothingStale)
	defer b.forbidInstalls(nothingStale)()
	b.live(part{name: "the recall", roughBoots: 2, over: func(status protocol.Status) bool {
		return len(status.Attempts) == 0 || lastAttempt(status).State.Ended()
	}})
}

func TestAgentUnderRandomCuts(t *testing.T) {
	installStory.play(t, func(d *device) {
		b := newOfflineBoard(d, "")
		for release := range 3 {
			version := fmt.Sprint(release + 2)
			b.offer(version)
			if d.random.IntN(4) == 0 {
				b.live(part{name: "the install", roughBoots: 1, over: func(protocol.Status) bool { return true }})
				b.recall(version)
				continue
			}
			b.install(version, 1+d.random.IntN(6))
			installStory.completed++
		}
	})
}

func TestAgentCutAtEachPointOfAnInstall(t *testing.T) {
	for _, at := range []rig.Point{rig.BeforeFirstImage, rig.MidWrite, rig.InFirstHook, rig.InSecondHook, rig.BeforeActivation, rig.AfterActivation} {
		t.Run(string(at), func(t *testing.T) {
			b := newOfflineBoard(newDevice(t), "")
			b.offer("2")
			hold := rigtest.HoldAt(t, b.rauc, at)
			b.cutAt(moment{}, nil, func() bool { rigtest.Must(t, hold.Wait()); return true })
			b.check()
			b.powerOn()
			b.install("2", 0)
		})
	}
}
