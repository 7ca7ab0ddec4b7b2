package doctor

import (
	"errors"
	"slices"
	"strings"

	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

func (f Facts) systemConf() []Finding {
	r, conf := report{check: "system.conf"}, f.SystemConf.Value
	if f.SystemConf.Err != nil {
		r.add(Fail, "set system_conf in the config", "%v", f.SystemConf.Err)
		return r.findings
	}
	if conf.Bootloader == "noop" {
		r.add(Fail, "configure the real bootloader", "bootloader=noop can neither name the primary slot nor fall back")
	}
	if conf.Bootloader == "efi" && conf.NoBootNext {
		r.add(Warn, "remove that setting, unless the firmware counts failed boots by itself",
			"with efi-use-bootnext=false, a new slot that hangs before the agent starts is booted again and again")
	}
	for _, section := range conf.InstallsByItself {
		r.add(Fail, "remove that section", "with [%s], RAUC installs bundles by itself, past every campaign, window and recall", section)
	}
	if conf.CentralStatusFile() == "" {
		r.add(Fail, "set data-directory to a place on the data partition",
			"RAUC has no central status file, so after a power cut nothing shows how an install ended")
	} else if f.VolatileStatus != nil {
		r.add(Fail, "set data-directory to a place on the data partition", "RAUC's status file would not last: %v", f.VolatileStatus)
	}
	skips := slices.ContainsFunc(conf.Slots, func(s rauc.SlotConf) bool { return !s.InstallSame })
	if skips && f.Version.Err == nil && !rauc.AtLeast(f.Version.Value, 1, 11) {
		r.add(Fail, "set install-same=true, or use RAUC 1.11 or later",
			"with install-same=false, RAUC %s can skip and then activate a slot that a failed install has overwritten", f.Version.Value)
	}
	return r.orOK("%s has %d slots for %q", conf.Path, len(conf.Slots), conf.Compatible)
}

func (f Facts) version() []Finding {
	r, version := report{check: "RAUC version"}, f.Version.Value
	var lacks []string
	for _, feature := range []struct {
		sinceMinor int
		name       string
	}{
		{11, "transaction ids for Pawl's handlers (1.11)"},
		{14, "streaming pinned by manifest hash, so bundles are downloaded first (1.14)"},
	} {
		if !rauc.AtLeast(version, 1, feature.sinceMinor) {
			lacks = append(lacks, feature.name)
		}
	}
	switch {
	case f.Version.Err != nil:
		r.add(Fail, "install RAUC, and put it in the agent's PATH", "%v", f.Version.Err)
	case !rauc.AtLeast(version, 1, 8):
		r.add(Fail, "use RAUC 1.8 or later", "RAUC %s is older than any that Pawl is tested with", version)
	case len(lacks) > 0:
		r.add(Warn, "", "RAUC %s works, but lacks: %s", version, strings.Join(lacks, "; "))
	}
	return r.orOK("RAUC %s has all that Pawl uses", version)
}

func (f Facts) bus() []Finding {
	r, slots := report{check: "bus"}, f.Slots.Value
	switch {
	case errors.Is(f.Slots.Err, rauc.ErrBusy):
		return r.orOK("RAUC answers, and is installing")
	case f.Slots.Err != nil:
		r.add(Fail, "start the RAUC service, and run as a user that its bus policy admits", "%v", f.Slots.Err)
	case f.inRescue():
		r.add(Warn, "", "a rescue system runs: it is not checked or marked good, and can install a repair")
	case slots.Primary == "" && f.SystemConf.Value.Bootloader == "grub" && f.Status.Value.HoldCode == reason.AwaitingHealth:
		r.add(Warn, "", "RAUC answers, and GRUB has no primary slot until the running one has passed its check")
	case slots.Primary == "":
		r.add(Fail, "check that RAUC can read the bootloader's environment, then run: rauc status mark-active", "RAUC answers, but the bootloader names no primary slot")
	}
	return r.orOK("RAUC answers, and slot %s is booted", slots.Booted().Name)
}

func (f Facts) inRescue() bool {
	booted := f.Slots.Value.Booted()
	return booted.Bootname == "" || slices.ContainsFunc(f.SystemConf.Value.Slots, func(s rauc.SlotConf) bool { return s.Name == booted.Name && s.ReadOnly })
}
