package host

import (
	"io/fs"
	"os"

	"pawl/internal/device/state/volume"
	"pawl/internal/rauc"
)

// CheckPersistent refuses state that the next boot or install would erase, unless
// the config allows that. slotPaths add to the slots in system.conf.
func (h *Host) CheckPersistent(slotPaths []string) error {
	if h.Config.AllowVolatileState {
		return nil
	}
	slots := volume.Slots{Paths: slotPaths}
	conf, _ := rauc.ReadSystemConf(h.Config.SystemConf) // It is optional, and pawl doctor reports a bad one.
	for _, configured := range conf.Slots {
		slots.Paths = append(slots.Paths, configured.Device)
		// Slots that are plain files belong to a test bench, not to this system.
		if info, err := os.Stat(configured.Device); err == nil && info.Mode()&fs.ModeDevice != 0 {
			slots.IncludeRoot = true
		}
	}
	if err := volume.CheckPersistent(h.Config.StateDir, slots); err != nil || h.Config.MirrorDir == "" {
		return err
	}
	return volume.CheckPersistent(h.Config.MirrorDir, slots)
}
