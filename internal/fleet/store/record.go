package store

import (
	"cmp"
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// Record is a device as it was loaded. A writer changes it in place, and Diff works out the rows.
type Record struct {
	*rollout.Device
	// Events are to be added to the timeline.
	Events []Event
	// News is for the history, once MergeHistory has fitted it to the stored rows.
	News    []rollout.HistoryRow
	Changes []rollout.Change

	history   []rollout.HistoryRow
	lastEvent int64
	// saved is nil for a device that is not in the database.
	saved     *Summary
	savedRows Rows
}

// NewRecord is the record of a device that the database does not have.
func NewRecord(device *rollout.Device) *Record { return &Record{Device: device} }

// Records loads the devices that exist among these, to be read only.
func Records(tx Tx, ids ...statement.DeviceID) (map[statement.DeviceID]*Record, error) {
	return loadRecords(tx, ids, false)
}

// RecordsToChange is Records for a writer. It costs more, since it notes what Diff compares with.
func RecordsToChange(tx Tx, ids ...statement.DeviceID) (map[statement.DeviceID]*Record, error) {
	return loadRecords(tx, ids, true)
}

func loadRecords(tx Tx, ids []statement.DeviceID, toChange bool) (map[statement.DeviceID]*Record, error) {
	rows, err := tx.Devices(ids...)
	if err != nil {
		return nil, err
	}
	records := make(map[statement.DeviceID]*Record, len(rows))
	for _, row := range rows {
		device, err := row.Decode()
		if err != nil {
			return nil, err
		}
		r := &Record{Device: device, lastEvent: row.LastEvent}
		if records[r.ID] = r; toChange {
			if r.saved, err = summarise(device, row.Doc); err != nil {
				return nil, err
			}
		}
	}
	return records, addRows(tx, records, RecentRows)
}

// Resummarise makes Diff write anew all that is derived from the device, for a migration that has emptied the sums.
func (r *Record) Resummarise() {
	r.saved = &Summary{Labels: r.saved.Labels, Questions: r.saved.Questions}
	for key := range r.saved.Questions {
		r.saved.Questions[key] = rollout.QueueItem{}
	}
}

// LoadAllRows adds to each record its finished members and assignments.
func LoadAllRows(tx MemberTx, records ...*Record) error {
	lacking := map[statement.DeviceID]*Record{}
	for _, r := range records {
		if r.Oldest > 0 {
			lacking[r.ID], r.Oldest = r, 0
		}
	}
	return addRows(tx, lacking, AllRows)
}

// addRows leaves alone those that a record has already, since it may have changed them.
func addRows(tx MemberTx, records map[statement.DeviceID]*Record, reach Reach) error {
	if len(records) == 0 {
		return nil
	}
	rows, err := tx.RowsOf(slices.Sorted(maps.Keys(records)), reach)
	for _, member := range rows.Members {
		if r := records[member.Device]; !slices.ContainsFunc(r.savedRows.Members, sameMember(member)) {
			r.PutMember(member)
			r.savedRows.Members = append(r.savedRows.Members, member)
		}
	}
	for _, a := range rows.Assignments {
		if r := records[a.Device]; !slices.ContainsFunc(r.savedRows.Assignments, sameAssignment(a)) {
			r.Assignments, r.savedRows.Assignments = append(r.Assignments, a), append(r.savedRows.Assignments, a)
		}
	}
	for _, r := range records {
		slices.SortFunc(r.Assignments, func(a, b rollout.Assignment) int { return cmp.Compare(a.Number, b.Number) })
	}
	return err
}

func sameMember(m rollout.Member) func(rollout.Member) bool {
	return func(other rollout.Member) bool { return other.Campaign == m.Campaign }
}

func sameAssignment(a rollout.Assignment) func(rollout.Assignment) bool {
	return func(other rollout.Assignment) bool { return other.Number == a.Number }
}
