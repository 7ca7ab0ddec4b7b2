package volume

import (
	"os"
	"path/filepath"
	"testing"

	"pawl/test/rig/rigtest"
)

// The tree is a simulated sysfs, since not every kernel lets a test make a zram device.
func TestARAMDiskIsFoundBeneathOtherDevices(t *testing.T) {
	for name, want := range map[string]bool{"zram0": true, "ram12": true, "mmcblk0p3": false, "nvram0": false} {
		sysfs := t.TempDir()
		disk, number, mapped := filepath.Join(sysfs, name), filepath.Join(sysfs, "252:0"), filepath.Join(sysfs, "dm-0")
		rigtest.Must(t, os.Mkdir(disk, 0o755))
		rigtest.Must(t, os.Symlink(disk, number))
		rigtest.Must(t, os.MkdirAll(filepath.Join(mapped, "slaves"), 0o755))
		rigtest.Must(t, os.Symlink(disk, filepath.Join(mapped, "slaves", name)))
		for _, device := range []string{number, mapped} {
			if got := isBackedBy(device, isRAMDisk); got != want {
				t.Errorf("%s on %s is a RAM disk: %v", filepath.Base(device), name, got)
			}
		}
	}
}
