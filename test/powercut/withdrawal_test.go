//go:build powercut

package powercut

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestWithdrawalUnderRandomCuts(t *testing.T) { withdrawalStory.play(t, liveThroughWithdrawals) }

// Each release is written, and superseded before its reboot by the next one or by a tombstone.
func liveThroughWithdrawals(d *device) {
	const last = 8
	b := newOfflineBoard(d, someRebootSetting(d))
	b.offer("2")
	for release := 2; release < last; release++ {
		written, next := b.awaitWritten(fmt.Sprint(release)), fmt.Sprint(release+1)
		b.setReady(false) // The next install would draw the cuts away from the withdrawal.
		if d.random.IntN(2) == 0 {
			b.supersede(written, next)
		} else {
			b.supersede(written, "")
			b.offer(next)
		}
		b.setReady(true)
	}
	d.story = installStory
	b.install(fmt.Sprint(last), 0)
}

// supersede submits an intent beside the running agent, so that a cut can stop either.
func (b offlineBoard) supersede(written protocol.Attempt, version string) {
	index, submit := b.sign(version)
	var (
		answer     bytes.Buffer
		submitting *rig.Process
	)
	command := exec.Command(rigtest.Pawl(b), append(submit, "--json")...)
	command.Stdout = &answer
	b.forbidStage(written.Version, nothingStale)
	defer b.forbidInstalls(nothingStale)()

	// The answer comes first, so that the status is held against it.
	b.rules[markNeverFalls] = func(status protocol.Status) {
		_ = submitting.Wait() // The cut has ended it.
		b.ordering.answered(index, result{exit: command.ProcessState.ExitCode(), stdout: answer.Bytes()})
		b.ordering.shown(status)
		b.ordering.answered(index, b.run(submit...))
		b.rules[markNeverFalls] = b.ordering.shown
	}
	b.live(part{
		name: "the withdrawal", roughBoots: 4,
		begin: func() {
			var err error
			submitting, err = b.rauc.Start(command)
			rigtest.Must(b, err)
		},
		over: func(protocol.Status) bool {
			// A slot that the cut left first in the boot order starts, and its check then decides.
			state := b.attempts[written.ID].State
			b.require(b.started[written.Version] || state == protocol.Written || state == protocol.Withdrawn, nothingInvented, "a slot that never started is %s", state)
			if state == protocol.Withdrawn {
				b.require(b.running() != written.Version, nothingStale, "release %s is withdrawn, and boots", written.Version)
				b.forbidBoot(written.Version, nothingStale)
				b.complete()
			}
			return state.Ended()
		},
	})
}
