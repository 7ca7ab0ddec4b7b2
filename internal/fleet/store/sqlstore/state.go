package sqlstore

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

func (t *tx) Authority() (authority store.Authority, err error) {
	for scan := range t.rows("SELECT doc FROM authority") {
		scan(document{&authority})
	}
	return authority, t.err
}

func (t *tx) SaveAuthority(authority store.Authority) error {
	t.insert("authority (id, doc)", replacing("id", "doc"), []any{1, t.encode(authority)})
	return t.err
}

func (t *tx) Campaigns() ([]*rollout.Campaign, error) {
	return documents[*rollout.Campaign](t, "SELECT doc FROM campaigns ORDER BY id")
}

func (t *tx) SaveCampaign(c *rollout.Campaign) error {
	t.insert("campaigns (id, doc)", replacing("id", "doc"), []any{c.ID, t.encode(c)})
	return t.err
}

func (t *tx) Bundles() ([]rollout.Bundle, error) {
	return documents[rollout.Bundle](t, "SELECT doc FROM bundles ORDER BY sha256")
}

func (t *tx) SaveBundle(bundle rollout.Bundle) error {
	t.insert("bundles (sha256, doc)", replacing("sha256", "doc"), []any{bundle.SHA256, t.encode(bundle)})
	return t.err
}
