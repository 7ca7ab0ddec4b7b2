package rollout

import (
	"maps"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Labels are the device's attributes, overridden by its agent's labels and then by the operators'.
func (d *Device) Labels() map[string]string {
	labels := d.Hawkbit.labels()
	if d.Report != nil {
		maps.Copy(labels, d.Report.Labels)
	}
	maps.Copy(labels, d.AssignedLabels)
	return labels
}

// Relabel changes the operators' labels, and reports whether that changed any.
func (d *Device) Relabel(set map[string]string, remove []string) (changed bool, err error) {
	labels := map[string]string{}
	maps.Copy(labels, d.AssignedLabels)
	for _, key := range remove {
		delete(labels, key)
	}
	maps.Copy(labels, set)
	if err := CheckLabels(labels); err != nil || maps.Equal(labels, d.AssignedLabels) {
		return false, err
	}
	d.AssignedLabels = labels
	return true, nil
}

// SetListedCompatible takes a list's word for the device's board, and reports whether that is new.
func (d *Device) SetListedCompatible(compatible string) (changed bool) {
	if changed = compatible != d.ListedCompatible; changed {
		d.ListedCompatible = compatible
	}
	return changed
}

// CheckLabels says what is wrong with a set of labels, if anything.
func CheckLabels(labels map[string]string) error {
	if len(labels) > protocol.MaxLabels {
		return reason.BadRequest.Because("%d labels are more than the limit of %d", len(labels), protocol.MaxLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := protocol.CheckLabel(key, labels[key]); err != nil {
			return err
		}
	}
	return nil
}
