package sqlstore

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Sweeps() ([]rollout.Sweep, error) {
	return documents[rollout.Sweep](t, "SELECT doc FROM sweeps ORDER BY campaign")
}

func (t *tx) SaveSweep(sweep rollout.Sweep) error {
	t.insert("sweeps (campaign, doc)", replacing("campaign", "doc"), []any{sweep.Campaign, t.encode(sweep)})
	return t.err
}

func (t *tx) EndSweep(campaign rollout.ID) error {
	t.exec("DELETE FROM sweeps WHERE campaign = ?", campaign)
	return t.err
}

func (t *tx) SavePreview(id string, devices []statement.DeviceID, now time.Time) error {
	t.exec("DELETE FROM previews WHERE made_at < ?", now.Add(-store.PreviewsKeptFor))
	t.insert("previews (id, made_at, devices)", replacing("id", "made_at"), []any{id, now, t.encode(devices)})
	return t.err
}

func (t *tx) Preview(id string) (devices []statement.DeviceID, found bool, err error) {
	for scan := range t.rows("SELECT devices FROM previews WHERE id = ?", id) {
		found = scan(document{&devices})
	}
	return devices, found, t.err
}

func (t *tx) ListenedAt() (at time.Time, err error) {
	for scan := range t.rows("SELECT listened_at FROM listening") {
		scan(instant{&at})
	}
	return at, t.err
}

func (t *tx) SaveListenedAt(at time.Time) error {
	t.insert("listening (id, listened_at)", replacing("id", "listened_at"), []any{1, at})
	return t.err
}
