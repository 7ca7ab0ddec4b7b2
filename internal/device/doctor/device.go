package doctor

import (
	"slices"

	"pawl/internal/wire/reason"
)

// skipsFlushes are the options with which ext4, btrfs, F2FS and overlayfs let a sync
// return before the data is on the medium.
var skipsFlushes = []string{"nobarrier", "barrier=0", "fsync_mode=nobarrier", "volatile", "fsync=volatile"}

func (f Facts) location() []Finding {
	r := report{check: "state location"}
	switch {
	case f.Volatile != nil && f.VolatileAllowed:
		r.add(Fail, "put the state on the data partition, and remove allow_volatile_state", "%v", f.Volatile)
	case f.Volatile != nil:
		r.fail(f.Volatile)
	}
	if f.MirrorSharesFilesystem {
		r.add(Fail, "put mirror_dir on another partition", "mirror_dir shares a filesystem with state_dir, so both would roll back together")
	}
	for _, mount := range f.StateMounts {
		for _, option := range mount.Options {
			if slices.Contains(skipsFlushes, option) {
				r.add(Fail, "mount it without that option", "%s is mounted with %s, so a power cut can lose what was synced", mount.Point, option)
			}
		}
	}
	return r.orOK("%s outlives installs and boots", f.StateDir)
}

// stateFaults are the holds of a device whose records can be read, and not used.
var stateFaults = []reason.Code{reason.StateUnwritable, reason.StateMissing, reason.StateDamaged}

func (f Facts) usesOnlyTheHook() bool {
	return f.Status.Err == nil && f.Status.Value.Authority == "" && !f.AgentRunning
}

func (f Facts) records() []Finding {
	r, status := report{check: "state"}, f.Status.Value
	if f.Status.Err != nil {
		r.fail(f.Status.Err)
		return r.findings
	}
	if status.Reconciling || slices.Contains(stateFaults, status.HoldCode) {
		r.add(Fail, status.HoldNext, "%s", *status.Hold)
	}
	if status.Ledger.ID == "" {
		r.add(Fail, "pawl recover ledger --help", "the effect ledger is missing or damaged")
	}
	switch {
	case f.usesOnlyTheHook():
		return r.orOK("device %s has valid records, and uses only the hook", status.Device)
	case status.Authority == "":
		r.add(Fail, "set trust_file in the config", "the agent runs but trusts no authority, so it can install nothing")
	case !f.AgentRunning:
		r.add(Warn, "start pawl agent", "the agent is not running yet")
	}
	return r.orOK("device %s has valid records and a running agent", status.Device)
}

func (f Facts) clock() []Finding {
	const remedy = "run an NTP client, have what sets the clock touch /run/pawl/clock-set, or set trust_rtc"
	r := report{check: "clock"}
	switch {
	case f.ClockTrusted:
	case f.HasWindows:
		r.add(Fail, remedy, "the clock is not synchronised, so the configured windows never open")
	default:
		r.add(Warn, remedy, "the clock is not synchronised, so an intent with not_before or not_after waits")
	}
	return r.orOK("the time of day is trusted")
}

func (f Facts) config() []Finding {
	r := report{check: "config"}
	for _, fault := range f.ConfigFaults {
		r.fail(fault)
	}
	return r.orOK("the settings, and the files that they name, can be read")
}

func (f Facts) commands() []Finding {
	r := report{check: "commands"}
	for _, err := range f.Unrunnable {
		r.add(Fail, "correct the config, or install the program", "%v", err)
	}
	if f.StagesErr != nil {
		r.fail(f.StagesErr)
	}
	return r.orOK("the configured commands can run")
}
