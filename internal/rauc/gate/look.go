package gate

import (
	"os"
	"path/filepath"
	"slices"

	"pawl/internal/platform/mounts"
	"pawl/internal/rauc"
)

// Look gathers the facts about the slots. bootSlot is RAUC's property of that name:
// a slot's boot name, its name or its device.
func Look(conf rauc.SystemConf, variant, bootSlot string) System {
	system, table := System{Conf: conf, Variant: variant}, mounts.Read()
	for _, configured := range conf.Slots {
		device, err := filepath.EvalSymlinks(configured.Device)
		if os.IsNotExist(err) {
			system.Missing = append(system.Missing, configured.Name)
		} else if table.Uses(device) {
			system.Mounted = append(system.Mounted, configured.Name)
		}
		if bootSlot != "" && slices.Contains([]string{configured.BootName, string(configured.Name), device}, bootSlot) {
			system.Booted = configured.Name
		}
	}
	return system
}
