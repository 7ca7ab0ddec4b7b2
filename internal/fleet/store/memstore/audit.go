package memstore

import (
	"slices"
	"strings"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Timeline(id statement.DeviceID, below int64, limit int) ([]store.Numbered[store.Event], error) {
	return query(t, func() (events []store.Numbered[store.Event], _ error) {
		for _, event := range slices.Backward(t.devices[id].events) {
			if event.Number < below {
				events = append(events, event)
			}
		}
		return first(limit, events), nil
	})
}

func (t *tx) Audit(filter store.AuditFilter, below int64, limit int) ([]store.Numbered[store.AuditEntry], error) {
	return query(t, func() (entries []store.Numbered[store.AuditEntry], _ error) {
		meets, err := t.among(filter.Among)
		for i, entry := range slices.Backward(t.audit) {
			byActor := filter.Actor == "" || strings.EqualFold(entry.Actor, filter.Actor)
			ofDevice := filter.Device == "" || entry.Device() == filter.Device
			among := meets(entry.Device()) || strings.HasPrefix(entry.Action, store.CampaignActions)
			if number := int64(i + 1); number < below && byActor && ofDevice && among && containsFolded(entry.SearchText(), filter.Search) {
				entries = append(entries, store.Numbered[store.AuditEntry]{Number: number, Entry: entry})
			}
		}
		return first(limit, entries), err
	})
}

func (t *tx) AddAudit(entries ...store.AuditEntry) error {
	return t.exec(func() error {
		t.audit = append(t.audit, entries...)
		return nil
	})
}
