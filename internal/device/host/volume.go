package host

import (
	"io/fs"
	"os"
	"path/filepath"

	"pawl/internal/device/state/volume"
	"pawl/internal/rauc"
)

// CheckPersistent refuses state that the next boot or install would erase, unless
// the config allows that. slotPaths add to the slots in system.conf.
func (h *Host) CheckPersistent(slotPaths []string) error {
	if err := h.checkPersistent(slotPaths, h.Config.StateDir); err != nil || h.Config.MirrorDir == "" {
		return err
	}
	return h.checkPersistent(slotPaths, h.Config.MirrorDir)
}

// SlotStatusLasts reports whether RAUC keeps one status file where it lasts, so that
// a slot without a status is one that RAUC has never written.
func (h *Host) SlotStatusLasts() bool {
	conf, _ := rauc.ReadSystemConf(h.Config.SystemConf) // Without one, nothing is known of the file.
	file := conf.CentralStatusFile()
	if file == "" || h.checkPersistent(nil, file) != nil {
		return false
	}
	// A directory that is not there may be on a partition that is not mounted.
	_, err := os.Stat(filepath.Dir(file))
	return err == nil
}

func (h *Host) checkPersistent(slotPaths []string, path string) error {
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
	return volume.CheckPersistent(path, slots)
}
