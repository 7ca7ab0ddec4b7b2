package doctor

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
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

func (f Facts) records() []Finding {
	r, status := report{check: "state"}, f.Status.Value
	if f.Status.Err != nil {
		r.fail(f.Status.Err)
		return r.findings
	}
	if status.Reconciling {
		r.add(Fail, status.HoldNext, "%s", *status.Hold)
	}
	if status.Ledger.ID == "" {
		r.add(Fail, "pawl recover ledger --help", "the effect ledger is missing or damaged")
	}
	switch trusts := status.Authority != ""; {
	case !trusts && !f.AgentRunning:
		return r.orOK("device %s has valid records, and uses only the hook", status.Device)
	case !trusts:
		r.add(Fail, "set trust_file in the config", "the agent runs but trusts no authority, so it can install nothing")
	case !f.AgentRunning:
		r.add(Warn, "start pawl agent", "the agent is not running yet")
	}
	return r.orOK("device %s has valid records and a running agent", status.Device)
}

func (f Facts) clock() []Finding {
	const remedy = "run an NTP client, or set trust_rtc"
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

func (f Facts) markGood() []Finding {
	r := report{check: "mark-good"}
	for _, unit := range f.MarkGoodUnits {
		r.add(Fail, "disable "+unit, "%s marks the slot good whatever the health check says, which defeats the bootloader's fallback", unit)
	}
	return r.orOK("no other service marks the slot good")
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

var marksGood = regexp.MustCompile(`(?m)^[^#;\n]*\bstatus\s+mark-good\b`)

// FindMarkGoodUnits names the enabled systemd units and init scripts, below the
// root of a file tree, that run "rauc status mark-good".
func FindMarkGoodUnits(root fs.FS) []string {
	var units []string
	for _, pattern := range []string{"etc/systemd/system/*.wants/*", "usr/lib/systemd/system/*.wants/*", "lib/systemd/system/*.wants/*", "etc/rc?.d/S*"} {
		enabled, _ := fs.Glob(root, pattern) // The pattern is well formed.
		for _, link := range enabled {
			// A unit of the same name in /etc replaces it, and an empty one masks it.
			content, err := fs.ReadFile(root, "etc/systemd/system/"+path.Base(link))
			if err != nil {
				content, _ = fs.ReadFile(root, link) // A dangling link starts nothing.
			}
			if marksGood.Match(content) {
				units = append(units, path.Base(link))
			}
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}
