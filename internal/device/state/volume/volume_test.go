package volume_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/device/state/volume"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func run(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	output, err := exec.Command(program, arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", program, err, output)
	}
	return strings.TrimSpace(string(output))
}

// mountPartition mounts an ext4 image of its own through a loop device.
func mountPartition(t *testing.T) (image, device, dir string) {
	image, dir = filepath.Join(t.TempDir(), "partition"), t.TempDir()
	run(t, "mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", image, "1M")
	run(t, "mount", "-o", "loop", image, dir)
	t.Cleanup(func() { run(t, "umount", "--lazy", dir) })
	return image, run(t, "findmnt", "--noheadings", "--output=SOURCE", dir), dir
}

func TestCheckPersistent(t *testing.T) {
	if os.Geteuid() != 0 {
		rigtest.Unavailable(t, "mounting a partition needs root")
	}
	slotImage, slotDevice, inSlot := mountPartition(t)
	_, _, data := mountPartition(t)
	rigtest.Must(t, os.Symlink(inSlot, filepath.Join(data, "link")))
	for _, c := range []struct {
		name, dir string
		slots     volume.Slots
		volatile  bool
	}{
		{"a data partition", data + "/not/yet", volume.Slots{Paths: []string{slotImage, slotDevice, inSlot, "/no/such/slot"}, IncludeRoot: true}, false},
		{"memory", "/dev/shm/not/yet", volume.Slots{}, true},
		{"a slot known by its device", inSlot + "/pawl", volume.Slots{Paths: []string{slotDevice}}, true},
		{"a slot known by its image", inSlot + "/pawl", volume.Slots{Paths: []string{slotImage}}, true},
		{"a slot known by its mount point", inSlot, volume.Slots{Paths: []string{inSlot}}, true},
		{"a link into a slot", data + "/link/pawl", volume.Slots{Paths: []string{slotDevice}}, true},
		{"a data partition that is not mounted", "/pawl-data/pawl", volume.Slots{IncludeRoot: true}, true},
	} {
		if err := volume.CheckPersistent(c.dir, c.slots); reason.Is(err, reason.StateVolatile) != c.volatile || err != nil && !c.volatile {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestCheckLedgerSpace(t *testing.T) {
	if os.Geteuid() != 0 {
		rigtest.Unavailable(t, "mounting a partition needs root")
	}
	_, _, small := mountPartition(t)
	if low := volume.CheckLedgerSpace(t.TempDir(), ""); low != nil {
		t.Errorf("a large filesystem gets: %v", low)
	}
	if low := volume.CheckLedgerSpace(t.TempDir(), small); low == nil || !strings.Contains(low.Text, small) {
		t.Errorf("a small mirror gets: %v", low)
	}
}
