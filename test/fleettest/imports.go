package fleettest

import (
	"strings"

	"pawl/internal/fleet"
)

// Import adds the devices of a CSV list.
func (f *Fleet) Import(list string) fleet.Imported {
	f.t.Helper()
	return Get(f.Devices.Import(f.t.Context(), Admin, strings.NewReader(list)))(f.t)
}
