package sqlstore

import (
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

func (t *tx) Needs() (needs []rollout.Need, err error) {
	for scan := range t.rows("SELECT doc FROM needs") {
		scan(document{&needs})
	}
	return needs, t.err
}

func (t *tx) SaveNeeds(needs []rollout.Need) error {
	t.insert("needs (id, doc)", replacing("id", "doc"), []any{1, t.encode(needs)})
	return t.err
}

func (t *tx) FirstWith(need rollout.NeedID) (device statement.DeviceID, text string, err error) {
	for scan := range t.rows("SELECT device, text FROM device_needs WHERE need = ? ORDER BY device LIMIT 1", need) {
		scan(&device, &text)
	}
	return device, text, t.err
}

func (s *saving) needsOf(id statement.DeviceID, before, after []rollout.DeviceNeed) {
	for _, need := range before {
		if !slices.ContainsFunc(after, func(still rollout.DeviceNeed) bool { return still.ID == need.ID }) {
			s.metNeeds[need.ID] = append(s.metNeeds[need.ID], id)
		}
	}
	for _, need := range after {
		if !slices.Contains(before, need) {
			s.needs = append(s.needs, []any{need.ID, id, need.Text})
		}
	}
}

func (s *saving) saveNeeds() {
	for need, devices := range s.metNeeds {
		s.exec("DELETE FROM device_needs WHERE need = ? AND device IN ?", need, devices)
	}
	s.insert("device_needs (need, device, text)", replacing("need, device", "text"), s.needs...)
}
