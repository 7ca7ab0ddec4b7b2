package store

import (
	"database/sql"
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Record is a device with those of its targets that have been loaded. A writer
// changes it in place, and Save works out the rows.
type Record struct {
	*rollout.Device
	// Members always has the one of the device's own campaign.
	Members map[rollout.ID]rollout.Member
	// Events are to be added to the timeline.
	Events []Event

	lastEvent int64
	// saved is nil for a device that is not in the database.
	saved        *summary
	savedTargets map[rollout.ID]rollout.Member
}

// NewRecord is the record of a device that the database does not have.
func NewRecord(device *rollout.Device) *Record {
	return &Record{Device: device, Members: map[rollout.ID]rollout.Member{}, savedTargets: map[rollout.ID]rollout.Member{}}
}

// Member is the device's place in its own campaign, or zero.
func (r *Record) Member() rollout.Member { return r.Members[r.Campaign] }

// Records loads the devices that exist among these.
func (t *Tx) Records(ids ...statement.DeviceID) map[statement.DeviceID]*Record {
	records := make(map[statement.DeviceID]*Record, len(ids))
	for scan := range t.rows(`
		SELECT d.campaign, d.floor, d.seen_at, o.last_event, o.doc, t.wave, t.progress, t.released, t.cancelled, t.bundle, t.patience
		FROM devices d JOIN dossiers o ON o.device = d.id LEFT JOIN targets t ON t.campaign = d.campaign AND t.device = d.id
		WHERE d.id IN ?`, ids) {
		var (
			r      = NewRecord(new(rollout.Device))
			doc    string
			target targetRow
		)
		if !scan(append([]any{&r.Campaign, &r.Floor, instant{&r.SeenAt}, &r.lastEvent, &doc}, target.columns()...)...) || !t.check(document{r.Device}.Scan(doc)) {
			break
		}
		if target.wave.Valid {
			r.loaded(target.of(r.Campaign, r.ID))
		}
		if t.writing {
			r.saved = t.summarise(r.Device, doc)
		}
		records[r.ID] = r
	}
	return records
}

// LoadMembers adds to each record its targets in these campaigns.
func (t *Tx) LoadMembers(campaigns []rollout.ID, records ...*Record) {
	byID := map[statement.DeviceID]*Record{}
	for _, r := range records {
		if slices.ContainsFunc(campaigns, func(id rollout.ID) bool { _, loaded := r.Members[id]; return id != 0 && !loaded }) {
			byID[r.ID] = r
		}
	}
	if len(byID) == 0 {
		return
	}
	for _, target := range t.targets("WHERE campaign IN ? AND device IN ?", campaigns, slices.Collect(maps.Keys(byID))) {
		if _, loaded := byID[target.Device].Members[target.Campaign]; !loaded {
			byID[target.Device].loaded(target)
		}
	}
}

// Member returns a device's place in a campaign, or zero.
func (t *Tx) Member(campaign rollout.ID, device statement.DeviceID) rollout.Member {
	if found := t.targets("WHERE campaign = ? AND device = ?", campaign, device); len(found) > 0 {
		return found[0]
	}
	return rollout.Member{}
}

func (r *Record) loaded(target rollout.Member) {
	r.Members[target.Campaign], r.savedTargets[target.Campaign] = target, target
}

func (t *Tx) targets(clauses string, args ...any) (targets []rollout.Member) {
	for scan := range t.rows("SELECT campaign, device, wave, progress, released, cancelled, bundle, patience FROM targets "+clauses, args...) {
		var (
			campaign rollout.ID
			device   statement.DeviceID
			row      targetRow
		)
		if scan(append([]any{&campaign, &device}, row.columns()...)...) {
			targets = append(targets, row.of(campaign, device))
		}
	}
	return targets
}

// targetRow scans a target that an outer join may not have found.
type targetRow struct {
	wave, patience      sql.NullInt64
	progress, bundle    sql.NullString
	released, cancelled sql.NullBool
}

func (r *targetRow) columns() []any {
	return []any{&r.wave, &r.progress, &r.released, &r.cancelled, &r.bundle, &r.patience}
}

func (r *targetRow) of(campaign rollout.ID, device statement.DeviceID) rollout.Member {
	return rollout.Member{
		Campaign: campaign, Device: device, Wave: int(r.wave.Int64), Progress: rollout.Progress(r.progress.String),
		Released: r.released.Bool, Cancelled: r.cancelled.Bool, Bundle: digest.SHA256(r.bundle.String),
		SilenceTimeout: time.Duration(r.patience.Int64) * time.Millisecond,
	}
}

// MarkSeen notes idle check-ins. It changes nothing that a replica keeps.
func (t *Tx) MarkSeen(at time.Time, ids []statement.DeviceID) {
	t.exec("UPDATE devices SET seen_at = ? WHERE id IN ? AND seen_at < ?", at, ids, at)
}
