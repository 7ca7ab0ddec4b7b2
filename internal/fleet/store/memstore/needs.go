package memstore

import (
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
	return t.FirstAmong(nil, need)
}

func (d device) need(id rollout.NeedID) (need rollout.DeviceNeed, has bool) {
	if i := slices.IndexFunc(d.Needs, func(need rollout.DeviceNeed) bool { return need.ID == id }); i >= 0 {
		return d.Needs[i], true
	}
	return need, false
}
