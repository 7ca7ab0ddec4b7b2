package effects_test

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// early describes a bundle that the first release allowed: an irreversible effect on install-check.
func early(t *testing.T) rig.Bundle {
	return describe(t, strings.Replace(entry("e", "hold", "device"), "'post-install'\nslot_class = 'rootfs'", "'install-check'", 1))
}

func TestNoEffectRunsForABundleThatRAUCRefuses(t *testing.T) {
	const spare = "[slot.data.0]\ntype=raw\ndevice=/dev/null\nreadonly=true"
	for name, c := range map[string]struct {
		options        rig.Options
		image          rig.Image
		spoil          func(device)
		told, raucSays string
	}{
		"too old":         {options: rig.Options{SystemConf: "min-bundle-version=2.1"}, told: "min-bundle-version 2.1", raucSays: "Version mismatch"},
		"no slot":         {image: rig.Image{Class: "data"}, told: "no inactive slot of class data"},
		"read-only":       {options: rig.Options{SystemConf: spare}, image: rig.Image{Class: "data"}, told: "data.0 is read-only"},
		"another variant": {image: rig.Image{Class: "appfs", Variant: "other"}, told: "no image of class appfs"},
		"no device":       {spoil: func(d device) { rigtest.Must(d.t, os.Remove(d.SlotDevice(rig.RootfsB))) }, told: "rootfs.1 has no device"},
		"mounted":         {options: rig.Options{Ext4: true}, spoil: device.mountSpare, told: "rootfs.1 is mounted"},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "too old" && !rig.AtLeast(1, 12) {
				t.Skip("needs RAUC 1.12, for min-bundle-version")
			}
			d, bundle := provisioned(t, c.options), early(t)
			if bundle.Images = []rig.Image{{Class: "rootfs"}}; c.image.Class != "" {
				bundle.Images = append(bundle.Images, c.image)
			}
			if c.spoil != nil {
				c.spoil(d)
			}
			d.refuses(rigtest.Build(t, bundle).Path, "")
			d.acted("e", 0)
			// RAUC 1.8 makes some of these checks before it calls the hook.
			if d.exists("calls") && !strings.Contains(string(d.pawl("log")), c.told) {
				t.Errorf("the log does not say %q: %s", c.told, d.pawl("log"))
			}

			t.Log("RAUC itself refuses the same bundle without the effect.")
			bundle.Files["effects.toml"] = "[[effect]]\nname = 'c'\nclass = 'check'\non = 'install-check'\nrun = ['true']"
			d.refuses(rigtest.Build(t, bundle).Path, cmp.Or(c.raucSays, "Installation error"))
		})
	}
}

// mountSpare mounts the inactive root slot, until the board's power is cut.
func (d device) mountSpare() {
	rigtest.Must(d.t, os.Remove(d.SlotDevice(rig.RootfsB)))
	rigtest.Must(d.t, rig.MakeExt4(d.SlotDevice(rig.RootfsB), nil))
	mount, err := d.Start(exec.Command("mount", "-o", "loop,ro", d.SlotDevice(rig.RootfsB), d.t.TempDir()))
	rigtest.Must(d.t, err)
	rigtest.Must(d.t, mount.Wait())
}

func TestAReleasedBundleWithAnEarlyEffectStillInstalls(t *testing.T) {
	options := rig.Options{}
	if rig.AtLeast(1, 12) {
		options.SystemConf = "min-bundle-version=2.0-rc.1"
	}
	d, bundle := provisioned(t, options), early(t)
	bundle.Images = []rig.Image{{Class: "rootfs"}} // It has no other hook.
	d.installs(rigtest.Build(t, bundle).Path)
	d.acted("e", 1)

	t.Log("The next release moves the effect, which keeps its key.")
	d.installs(build(t, entry("e", "hold", "device")))
	d.acted("e", 1)
}
