package store

import (
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// Record is a device with its places in those campaigns that have been loaded.
// A writer changes it in place, and Diff works out the rows.
type Record struct {
	*rollout.Device
	// Members always has its place in its own campaign.
	Members map[rollout.ID]rollout.Member
	// Events are to be added to the timeline.
	Events []Event

	lastEvent int64
	// saved is nil for a device that is not in the database.
	saved        *Summary
	savedMembers map[rollout.ID]rollout.Member
}

// NewRecord is the record of a device that the database does not have.
func NewRecord(device *rollout.Device) *Record {
	return &Record{Device: device, Members: map[rollout.ID]rollout.Member{}, savedMembers: map[rollout.ID]rollout.Member{}}
}

// Member is the device's place in its own campaign, or zero.
func (r *Record) Member() rollout.Member { return r.Members[r.Campaign] }

// Records loads the devices that exist among these, to be read only.
func Records(tx DeviceTx, ids ...statement.DeviceID) (map[statement.DeviceID]*Record, error) {
	return loadRecords(tx, ids, false)
}

// RecordsToChange is Records for a writer. It costs more, since it notes what Diff compares with.
func RecordsToChange(tx DeviceTx, ids ...statement.DeviceID) (map[statement.DeviceID]*Record, error) {
	return loadRecords(tx, ids, true)
}

func loadRecords(tx DeviceTx, ids []statement.DeviceID, toChange bool) (map[statement.DeviceID]*Record, error) {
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
		r := NewRecord(device)
		r.lastEvent, records[r.ID] = row.LastEvent, r
		if row.Member.Campaign != 0 {
			r.addLoaded(row.Member)
		}
		if toChange {
			if r.saved, err = summarise(device, row.Doc); err != nil {
				return nil, err
			}
		}
	}
	return records, nil
}

// LoadMembers adds to each record its places in these campaigns.
func LoadMembers(tx MemberTx, campaigns []rollout.ID, records ...*Record) error {
	lacking := map[statement.DeviceID]*Record{}
	for _, r := range records {
		if slices.ContainsFunc(campaigns, r.lacks) {
			lacking[r.ID] = r
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	members, err := tx.MembersAmong(campaigns, slices.Collect(maps.Keys(lacking)))
	for _, member := range members {
		if r := lacking[member.Device]; r.lacks(member.Campaign) {
			r.addLoaded(member)
		}
	}
	return err
}

func (r *Record) lacks(campaign rollout.ID) bool {
	_, loaded := r.Members[campaign]
	return campaign != 0 && !loaded
}

func (r *Record) addLoaded(member rollout.Member) {
	r.Members[member.Campaign], r.savedMembers[member.Campaign] = member, member
}
