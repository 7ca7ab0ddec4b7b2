package rauc

import "pawl/internal/wire/slot"

// ReadOnlySlots lists the slots with readonly=true.
func (c SystemConf) ReadOnlySlots() (names []slot.Name) {
	for _, each := range c.Slots {
		if each.ReadOnly {
			names = append(names, each.Name)
		}
	}
	return names
}
