package doctor_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"pawl/internal/device/doctor"
	"pawl/internal/platform/mounts"
	"pawl/internal/rauc"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

func soundDevice() doctor.Facts {
	f := doctor.Facts{AgentRunning: true, ClockTrusted: true}
	f.Status.Value = protocol.Status{Authority: "acme", Ledger: protocol.Ledger{Revision: protocol.Revision{ID: "ledger"}}}
	f.SystemConf.Value = rauc.SystemConf{Bootloader: "uboot", DataDirectory: "/data/rauc", Slots: []rauc.SlotConf{{InstallSame: true}}}
	f.Version.Value = "1.14"
	f.Slots.Value = slot.Snapshot{Primary: "rootfs.0", Slots: []slot.Slot{{Name: "rootfs.0", Bootname: "A", State: slot.Booted}}}
	return f
}

func TestExamine(t *testing.T) {
	fault := errors.New("a fault")
	for name, c := range map[string]struct {
		spoil func(*doctor.Facts)
		want  []string
	}{
		"sound":                  {func(*doctor.Facts) {}, nil},
		"installing":             {func(f *doctor.Facts) { f.Slots.Err = rauc.ErrBusy }, nil},
		"no bus":                 {func(f *doctor.Facts) { f.Slots.Err = fault }, []string{"fail bus"}},
		"volatile":               {func(f *doctor.Facts) { f.Volatile = fault }, []string{"fail state location"}},
		"volatile by choice":     {func(f *doctor.Facts) { f.Volatile, f.VolatileAllowed = fault, true }, []string{"fail state location"}},
		"no ledger":              {func(f *doctor.Facts) { f.Status.Value.Ledger.ID = "" }, []string{"fail state"}},
		"no status file":         {func(f *doctor.Facts) { f.SystemConf.Value.DataDirectory = "" }, []string{"fail system.conf"}},
		"no bootloader":          {func(f *doctor.Facts) { f.SystemConf.Value.Bootloader = "noop" }, []string{"fail system.conf"}},
		"no clock":               {func(f *doctor.Facts) { f.ClockTrusted = false }, []string{"warn clock"}},
		"windows with no clock":  {func(f *doctor.Facts) { f.ClockTrusted, f.HasWindows = false, true }, []string{"fail clock"}},
		"a rival marks good":     {func(f *doctor.Facts) { f.MarkGoodUnits = []string{"rauc-mark-good.service"} }, []string{"fail mark-good"}},
		"an ancient RAUC":        {func(f *doctor.Facts) { f.Version.Value = "1.5.1" }, []string{"fail RAUC version"}},
		"skipping on a new RAUC": {func(f *doctor.Facts) { f.SystemConf.Value.Slots[0].InstallSame = false }, nil},
		"a status file on tmpfs": {func(f *doctor.Facts) { f.VolatileStatus = fault }, []string{"fail system.conf"}},
		"a mirror in name only":  {func(f *doctor.Facts) { f.MirrorSharesFilesystem = true }, []string{"fail state location"}},
		"only the hook":          {func(f *doctor.Facts) { f.Status.Value.Authority, f.AgentRunning = "", false }, nil},
		"an agent with no trust": {func(f *doctor.Facts) { f.Status.Value.Authority = "" }, []string{"fail state"}},
		"no booted slot":         {func(f *doctor.Facts) { f.Slots.Value.Slots = nil }, []string{"warn bus"}},
		"no primary slot":        {func(f *doctor.Facts) { f.Slots.Value.Primary = "" }, []string{"fail bus"}},
		"a faulty setting":       {func(f *doctor.Facts) { f.ConfigFaults = []*reason.Reason{reason.Of(fault)} }, []string{"fail config"}},
		"read-only state": {
			func(f *doctor.Facts) {
				f.Status.Value.HoldCode, f.Status.Value.Hold = reason.StateUnwritable, new("read-only")
			},
			[]string{"fail state"},
		},
		"only the hook, so another must mark good": {
			func(f *doctor.Facts) {
				f.Status.Value.Authority, f.AgentRunning, f.MarkGoodUnits = "", false, []string{"/etc/rc.local"}
			},
			[]string{"warn mark-good"},
		},
		"a read-only rescue slot": {
			func(f *doctor.Facts) { f.SystemConf.Value.Slots[0] = rauc.SlotConf{Name: "rootfs.0", ReadOnly: true} },
			[]string{"warn bus"},
		},
		"GRUB before the slot is marked good": {
			func(f *doctor.Facts) {
				f.SystemConf.Value.Bootloader, f.Slots.Value.Primary, f.Status.Value.HoldCode = "grub", "", reason.AwaitingHealth
			},
			[]string{"warn bus"},
		},
		"EFI with no BootNext": {
			func(f *doctor.Facts) { f.SystemConf.Value.Bootloader, f.SystemConf.Value.NoBootNext = "efi", true },
			[]string{"warn system.conf"},
		},
		"no barriers": {
			func(f *doctor.Facts) {
				table := mounts.Parse("/dev/sda1 / ext4 rw 0 0\n/dev/sda3 /my\\040data ext4 rw,nobarrier 0 0\n/dev/sda4 /my ext4 rw 0 0\n")
				f.StateMounts = []mounts.Mount{table.Holding("/my data/pawl"), table.Holding("/my database")}
			},
			[]string{"fail state location"},
		},
		"skipping on an old RAUC": {
			func(f *doctor.Facts) { f.Version.Value, f.SystemConf.Value.Slots[0].InstallSame = "1.8", false },
			[]string{"fail system.conf", "warn RAUC version"},
		},
	} {
		facts := soundDevice()
		c.spoil(&facts)
		var got []string
		for _, finding := range doctor.Check(facts) {
			if finding.Grade != doctor.OK {
				got = append(got, string(finding.Grade)+" "+finding.Check)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFindMarkGoodUnits(t *testing.T) {
	marks := &fstest.MapFile{Data: []byte("[Service]\nExecStart=/usr/bin/rauc status mark-good\n")}
	got := doctor.FindMarkGoodUnits(fstest.MapFS{
		"etc/systemd/system/multi-user.target.wants/rauc-mark-good.service": marks,
		"etc/rc5.d/S99mark":                                           marks,
		"usr/lib/systemd/system/not-enabled.service":                  marks,
		"usr/lib/systemd/system/basic.target.wants/masked.service":    marks,
		"etc/init.d/S99rauc":                                          {Data: []byte("case $1 in\n start) printf 'Marking: '; rauc status --quiet mark-good booted;;\nesac\n")},
		"etc/init.d/rauc-mark-good":                                   marks,
		"etc/init.d/S50comment":                                       {Data: []byte("  # rauc status mark-good\ntrue # rauc status mark-good\n")},
		"etc/runlevels/default/bus":                                   {Data: []byte("busctl call de.pengutronix.rauc / de.pengutronix.rauc.Installer Mark ss good booted\n")},
		"etc/systemd/system/multi-user.target.wants/wraps.service":    {Data: []byte("[Service]\nExecStart=-/usr/bin/boot-done now\n")},
		"usr/bin/boot-done":                                           {Data: []byte("#!/bin/sh\nrauc status mark-good\n")},
		"etc/systemd/system/multi-user.target.wants/rauc.service":     {Data: []byte("[Service]\nExecStart=/usr/bin/rauc service\n")},
		"usr/bin/rauc":                                                {Data: []byte("ELF\x00\nrauc status mark-good\n")},
		"etc/systemd/system/masked.service":                           {},
		"etc/systemd/system/multi-user.target.wants/mentions.service": {Data: []byte("[Unit]\n# replaces rauc status mark-good\n")},
	})
	if want := []string{"/etc/init.d/S99rauc", "/etc/rc5.d/S99mark", "/etc/runlevels/default/bus", "rauc-mark-good.service", "wraps.service"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThePackagesDropInCountsOnceTheAgentIsEnabled(t *testing.T) {
	dropIn, err := os.ReadFile("../../../packaging/systemd/rauc-mark-good.conf")
	if err != nil {
		t.Fatal(err)
	}
	root := fstest.MapFS{
		"etc/systemd/system/multi-user.target.wants/rauc-mark-good.service": {Data: []byte("ExecStart=rauc status mark-good\n")},
		"usr/lib/systemd/system/rauc-mark-good.service.d/pawl.conf":         {Data: dropIn},
	}
	before := doctor.FindMarkGoodUnits(root)
	root["etc/systemd/system/multi-user.target.wants/pawl.service"] = &fstest.MapFile{}
	if after := doctor.FindMarkGoodUnits(root); len(before) != 1 || len(after) != 0 {
		t.Errorf("found %q before, and %q after", before, after)
	}
}

func TestRAUCMustNotInstallByItself(t *testing.T) {
	for section, fails := range map[string]bool{"": false, "[polling]\nurl=https://example.com/b\n": true, "[autoinstall]\npath=/media/b\n": true} {
		path := filepath.Join(t.TempDir(), "system.conf")
		if err := os.WriteFile(path, []byte("[system]\ncompatible=board\nbootloader=uboot\ndata-directory=/data\n"+section), 0o644); err != nil {
			t.Fatal(err)
		}
		facts := soundDevice()
		facts.SystemConf = doctor.ResultOf(rauc.ReadSystemConf(path))
		if findings := doctor.Check(facts); doctor.Failed(findings) != fails {
			t.Errorf("with %q: %v", section, findings)
		}
	}
}
