package memstore

import (
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

func (t *tx) Needs() ([]rollout.Need, error) {
	return query(t, func() ([]rollout.Need, error) { return slices.Clone(t.needs), nil })
}

func (t *tx) SaveNeeds(needs []rollout.Need) error {
	return t.exec(func() error {
		t.needs = slices.Clone(needs)
		return nil
	})
}

func (t *tx) FirstWith(need rollout.NeedID) (device statement.DeviceID, text string, err error) {
	device, err = query(t, func() (statement.DeviceID, error) {
		for _, id := range slices.Sorted(maps.Keys(t.devices)) {
			if found, has := t.devices[id].need(need); has {
				text = found.Text
				return id, nil
			}
		}
		return "", nil
	})
	return device, text, err
}

func (d device) need(id rollout.NeedID) (need rollout.DeviceNeed, has bool) {
	if i := slices.IndexFunc(d.Needs, func(need rollout.DeviceNeed) bool { return need.ID == id }); i >= 0 {
		return d.Needs[i], true
	}
	return need, false
}
