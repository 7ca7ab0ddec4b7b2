package host

import (
	"cmp"
	"context"

	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// RecordedSlots is what RAUC's status file says, which can be read during an install too. There
// are none without such a file, which pawl doctor reports.
func (h *Host) RecordedSlots() []slot.Slot {
	conf, _ := rauc.ReadSystemConf(h.Config.SystemConf)
	slots, _ := conf.ReadStatusFile()
	return slots
}

// querySlots lists all that RAUC knows of its slots: what it answers, and what it has saved.
func (h *Host) querySlots(ctx context.Context) []slot.Slot {
	return append(tryQuery(ctx, h.Connect, rauc.Installer.Slots).Slots, h.RecordedSlots()...)
}

// QueryRunningVersion returns the version of the running system, or "" if nothing tells it.
func (h *Host) QueryRunningVersion(ctx context.Context) string {
	return cmp.Or(tryQuery(ctx, h.Connect, rauc.Installer.Slots).Booted().Version, h.Config.ImageVersion)
}
