//go:build powercut

package powercut

import (
	"pawl/internal/wire/protocol"
)

// check compares a board's records with RAUC's log, the slots and the targets.
func (b *board) check() protocol.Status {
	status := b.status()
	b.tell("hold %q, last attempt %s, bootloader %v", status.HoldCode, lastAttempt(status).State, b.bootloader())
	b.effects.checkLedger()
	installs := b.rauc.InstallsStarted()
	b.require(installs <= len(status.Attempts), nothingLost, "RAUC began %d installs, and %d attempts are on record", installs, len(status.Attempts))
	b.require(len(status.Attempts) >= len(b.attempts), nothingLost, "%d attempts are left of %d", len(status.Attempts), len(b.attempts))
	for _, attempt := range status.Attempts {
		before := b.attempts[attempt.ID]
		b.attempts[attempt.ID] = attempt
		if before.State != attempt.State {
			b.require(!before.State.Ended(), nothingLost, "attempt %s was %s, and is %s", attempt.ID, before.State, attempt.State)
			b.checkNews(attempt)
		}
	}
	seen := status.Observed
	if seen.Booted == b.rauc.Booted() && seen.Version != "" {
		b.require(b.running() == seen.Version, nothingInvented, "version %s is shown, and does not run", seen.Version)
	}
	if seen.Health == protocol.HealthPassed {
		b.proven = seen.Booted
	}
	for _, rule := range b.rules {
		rule(status)
	}
	return status
}

func (b *board) checkNews(attempt protocol.Attempt) {
	if attempt.State.Ended() || attempt.State == protocol.Unknown {
		b.count("attempts " + string(attempt.State))
	}
	if attempt.State.Succeeded() {
		b.require(b.running() == attempt.Version, nothingInvented, "version %s is %s, and does not run", attempt.Version, attempt.State)
		b.require(!b.sick[attempt.Version], nothingInvented, "version %s is %s, and fails its check", attempt.Version, attempt.State)
		for _, each := range allContracts {
			b.require(b.effects.times(each, attempt.Version) == 1, nothingInvented, "version %s is %s without effect %s", attempt.Version, attempt.State, each)
		}
	}
	if attempt.State == protocol.Written {
		b.require(b.versionIn(attempt.Slot) == attempt.Version, nothingInvented, "version %s is not written to slot %s", attempt.Version, attempt.Slot)
	}
}

// forbid adds a rule that a count stays as it is now, and returns what ends that rule.
func (b *board) forbid(what string, kept promise, count func() int) (allow func()) {
	before := count()
	b.rules[what] = func(protocol.Status) { b.require(count() == before, kept, "%s, which was forbidden", what) }
	return func() { delete(b.rules, what) }
}

func (b *board) forbidInstalls(kept promise) (allow func()) {
	return b.forbid("RAUC began an install", kept, b.rauc.InstallsStarted)
}

func (b *board) forbidStage(version string, kept promise) (allow func()) {
	return b.forbid("the confirmed stage of "+version+" ran", kept, func() int { return b.effects.times(staged, version) })
}

// forbidBoot adds a rule that no slot with this version is in the boot order.
func (b *board) forbidBoot(version string, kept promise) (allow func()) {
	name := "release " + version + " stays out of the boot order"
	b.rules[name] = func(protocol.Status) {
		b.require(!b.canBoot(version), kept, "release %s is in the boot order", version)
	}
	b.rules[name](protocol.Status{})
	return func() { delete(b.rules, name) }
}

func (b *board) canBoot(version string) bool {
	for _, each := range b.bootloader().Bootable {
		if b.versionIn(each) == version {
			return true
		}
	}
	return false
}
