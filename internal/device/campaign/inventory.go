package campaign

import (
	"maps"
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
)

// SetInventory keeps the labels that inventory_command has given.
func (r *Record) SetInventory(labels map[string]string) {
	var lines strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		lines.WriteString(key + "=" + labels[key] + "\n")
	}
	r.Inventory = lines.String()
}

// InventoryLabels returns them, or nil if there are none.
func (r *Record) InventoryLabels() map[string]string {
	labels, _ := protocol.ParseInventory(r.Inventory, nil) // Each was checked when it was saved.
	return labels
}
