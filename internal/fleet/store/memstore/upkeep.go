package memstore

import (
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

type preview struct {
	devices []statement.DeviceID
	at      time.Time
}

func (t *tx) Sweeps() ([]rollout.Sweep, error) {
	return query(t, func() ([]rollout.Sweep, error) { return decodeAll[rollout.Sweep](t.sweeps) })
}

func (t *tx) SaveSweep(sweep rollout.Sweep) error {
	return t.exec(func() error { return put(t.sweeps, sweep.Campaign, sweep) })
}

func (t *tx) EndSweep(campaign rollout.ID) error {
	return t.exec(func() error {
		delete(t.sweeps, campaign)
		return nil
	})
}

func (t *tx) SavePreview(id string, devices []statement.DeviceID, now time.Time) error {
	return t.exec(func() error {
		maps.DeleteFunc(t.previews, func(_ string, p preview) bool { return p.at.Before(now.Add(-store.PreviewsKeptFor)) })
		t.previews[id] = preview{slices.Clone(devices), now}
		return nil
	})
}

func (t *tx) Preview(id string) (devices []statement.DeviceID, found bool, err error) {
	found, err = query(t, func() (bool, error) {
		p, found := t.previews[id]
		devices = slices.Clone(p.devices)
		return found, nil
	})
	return devices, found, err
}

func (t *tx) ListenedAt() (time.Time, error) {
	return query(t, func() (time.Time, error) { return t.listenedAt, nil })
}

func (t *tx) SaveListenedAt(at time.Time) error {
	return t.exec(func() error {
		t.listenedAt = at
		return nil
	})
}
