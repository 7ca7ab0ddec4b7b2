package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// MaxInventoryBytes bounds what an inventory_command may print. It is more than the most labels can fill.
const MaxInventoryBytes = 16 << 10

// ParseInventory reads KEY=VALUE lines, for a device that has the configured labels too.
// It leaves out the lines that cannot be labels, and returns what is wrong with the first.
func ParseInventory(printed string, configured map[string]string) (labels map[string]string, first error) {
	found := map[string]string{}
	for i, line := range strings.Split(printed, "\n") {
		key, value, isPair := strings.Cut(strings.TrimSpace(line), "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		blank, unknown := key == "" && !isPair, isPair && value == ""
		if blank || unknown || strings.HasPrefix(key, "#") || configured[key] != "" {
			continue
		}
		err := CheckLabel(key, value)
		switch {
		case !isPair:
			err = errors.New("it is not KEY=VALUE")
		case err != nil:
		case found[key] != "" && found[key] != value:
			err = fmt.Errorf("label %s has a value already", key)
		case found[key] == "" && len(found)+len(configured) >= MaxLabels:
			err = fmt.Errorf("label %s is past the limit of %d, with those of the config", key, MaxLabels)
		default:
			found[key], labels = value, found
		}
		if err != nil {
			first = cmp.Or(first, fmt.Errorf("line %d: %w", i+1, err))
		}
	}
	return labels, first
}

// WithInventory returns the configured labels, and as many of the inventory's others as the limit allows.
func WithInventory(configured, inventory map[string]string) map[string]string {
	if len(inventory) == 0 {
		return configured
	}
	labels := map[string]string{}
	maps.Copy(labels, configured)
	for _, key := range slices.Sorted(maps.Keys(inventory)) {
		if labels[key] == "" && len(labels) < MaxLabels {
			labels[key] = inventory[key]
		}
	}
	return labels
}
