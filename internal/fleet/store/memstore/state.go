package memstore

import (
	"cmp"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

func (t *tx) Authority() (store.Authority, error) {
	return query(t, func() (store.Authority, error) { return store.Decode[store.Authority](cmp.Or(t.authority, "{}")) })
}

func (t *tx) SaveAuthority(authority store.Authority) error {
	return t.exec(func() (err error) {
		t.authority, err = store.Encode(authority)
		return err
	})
}

func (t *tx) Campaigns() ([]*rollout.Campaign, error) {
	return query(t, func() ([]*rollout.Campaign, error) { return decodeAll[*rollout.Campaign](t.campaigns) })
}

func (t *tx) SaveCampaign(c *rollout.Campaign) error {
	return t.exec(func() error { return put(t.campaigns, c.ID, c) })
}

func (t *tx) Bundles() ([]rollout.Bundle, error) {
	return query(t, func() ([]rollout.Bundle, error) { return decodeAll[rollout.Bundle](t.bundles) })
}

func (t *tx) SaveBundle(bundle rollout.Bundle) error {
	return t.exec(func() error { return put(t.bundles, bundle.SHA256, bundle) })
}
