package sqlstore

import (
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/schema1"
	"pawl/internal/wire/statement"
)

// upgradedAtOnce bounds the devices that the upgrade holds in memory.
const upgradedAtOnce = 2000

// upgradeFromSchema1 is the second half of migration 2.
func (t *tx) upgradeFromSchema1(now time.Time) error {
	authority, _ := t.Authority()
	bundles, _ := t.Bundles()
	campaigns, _ := documents[schema1.Campaign](t, "SELECT doc FROM campaigns ORDER BY id")
	if t.err != nil {
		return t.err
	}
	fleet, err := schema1.Upgrade(authority.State, campaigns, bundles)
	if err != nil {
		return err
	}
	t.upgradeAudit(fleet)
	t.exec("DELETE FROM tallies")
	t.exec("DELETE FROM counts WHERE kind <> ?", idChecksum.Kind)
	t.exec("CREATE INDEX targets_by_device ON targets (device)")
	for after := statement.DeviceID(""); t.err == nil; {
		ids := column[statement.DeviceID](t, "SELECT id FROM devices WHERE id > ? ORDER BY id LIMIT ?", after, upgradedAtOnce)
		if len(ids) == 0 {
			break
		}
		if err := t.upgradeDevices(fleet, ids, now); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
	for _, c := range fleet.Campaigns {
		tallies, _ := t.Tallies(c.ID)
		_ = t.SaveCampaign(schema1.Counted(c, tallies[c.ID], now)) // The transaction keeps its first failure.
	}
	if authority.State = fleet.AuthorityState; authority.Exists() {
		_ = t.SaveAuthority(authority)
		_ = t.Publish(store.Head{}.Next(), store.Changes{State: true})
	}
	t.exec("DROP TABLE targets")
	t.exec("DROP TABLE placements")
	return t.err
}

func (t *tx) upgradeDevices(fleet *schema1.Fleet, ids []statement.DeviceID, now time.Time) error {
	old := map[statement.DeviceID]*schema1.Device{}
	for scan := range t.rows("SELECT p.device, p.campaign, p.floor, o.doc FROM placements p JOIN dossiers o ON o.device = p.device WHERE p.device IN ?", ids) {
		var (
			id     statement.DeviceID
			device schema1.Device
		)
		scan(&id, &device.Campaign, &device.Floor, document{&device.Dossier})
		old[id] = &device
	}
	for scan := range t.rows("SELECT device, campaign, wave, progress, released, cancelled, bundle FROM targets WHERE device IN ? ORDER BY device, campaign", ids) {
		var m schema1.Member
		if scan(&m.Device, &m.Campaign, &m.Wave, &m.Progress, &m.Released, &m.Cancelled, &m.Bundle) {
			old[m.Device].Members = append(old[m.Device].Members, m)
		}
	}
	// Most of a timeline says nothing of installs.
	for scan := range t.rows(`SELECT device, doc FROM events WHERE device IN ? AND (doc LIKE '%"attempt":%' OR doc LIKE '%slots-changed%') ORDER BY device, number`, ids) {
		var (
			id    statement.DeviceID
			event store.Event
		)
		if scan(&id, document{&event}) {
			old[id].Events = append(old[id].Events, event)
		}
	}
	records, err := store.RecordsToChange(t, ids...)
	if err != nil {
		return err
	}
	var issued [][]any
	for id, r := range records {
		for _, sum := range fleet.UpgradeDevice(r.Device, *old[id], now) {
			issued = append(issued, []any{sum})
		}
		r.News, r.Changes = fleet.History(r.Device, *old[id])
		r.Resummarise()
	}
	t.insert("issued (digest)", "ON CONFLICT DO NOTHING", issued...)
	all := slices.Collect(maps.Values(records))
	if err := store.MergeHistory(t, all...); err != nil {
		return err
	}
	batch, err := store.Diff(all...)
	if err != nil {
		return err
	}
	return t.Save(now, batch)
}

// upgradeAudit fills the columns that a search uses, and shows the fleet each entry, oldest first.
func (t *tx) upgradeAudit(fleet *schema1.Fleet) {
	for after := int64(0); t.err == nil; {
		entries, _ := numbered[store.AuditEntry](t, "SELECT number, doc FROM audit WHERE number > ? ORDER BY number LIMIT ?", after, upgradedAtOnce)
		if len(entries) == 0 {
			return
		}
		rows := make([][]any, len(entries))
		for i, each := range entries {
			fleet.NoteApproval(each.Entry)
			rows[i], after = auditRow(each.Number, each.Entry, t.encode(each.Entry)), each.Number
		}
		t.insert(auditColumns, replacing("number", "folded", "actor", "device"), rows...)
	}
}
