package rollout

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// foreignWrite reads a device's entry about an install that Pawl did not dispatch.
var foreignWrite = regexp.MustCompile(`version (` + quotedPattern + `) to slot (\S+)`)

// installsByHand lists the installs that a device's log tells of, and what has become of the one that runs.
func (d *Device) installsByHand(before protocol.Status, entries []protocol.LogEntry, now time.Time) []HistoryRow {
	rows, observed, was := d.WrittenByHand(entries, now), d.Status().Observed, before.Observed
	for i := range rows {
		rows[i].FromVersion = was.Version
	}
	same := observed.Booted == was.Booted && observed.Version == was.Version && observed.Health == was.Health
	if same || observed.Version == "" || bootedAttempt(d.Status()) != nil {
		return rows
	}
	row := d.handRow(slot.Snapshot{Slots: observed.Slots}.Find(observed.Booted), 0, now)
	row.FromVersion, row.ToVersion, row.amends = was.Version, observed.Version, true
	// RAUC does not write the slot that runs, so it has been flashed.
	unwritten := slot.Snapshot{Slots: was.Slots}.Find(was.Booted).Installs >= slot.Snapshot{Slots: observed.Slots}.Find(was.Booted).Installs
	attempted := slices.ContainsFunc(d.attempts(), func(a protocol.Attempt) bool { return a.Version == was.Version && !a.State.Succeeded() })
	if observed.Booted == was.Booted && was.Version != "" && observed.Version != was.Version && unwritten && !attempted {
		row.Text, row.amends = "the running system was replaced, and not by RAUC", false
		row.Key += ":" + strconv.FormatInt(now.UnixMilli(), 10)
	}
	switch observed.Health {
	case protocol.HealthPassed:
		row.Result = protocol.Confirmed
	case protocol.HealthFailed:
		row.Result = protocol.Unhealthy
	case protocol.HealthFallingBack:
		row.Result = protocol.RolledBack
	default:
	}
	return append(rows, row)
}

// WrittenByHand makes a row of each install that some log entries tell of. A bundle with several images has an entry for each slot.
func (d *Device) WrittenByHand(entries []protocol.LogEntry, now time.Time) (rows []HistoryRow) {
	slots, later := slot.Snapshot{Slots: d.Status().Observed.Slots}, map[slot.Name]uint32{}
	var sameInstall []slot.Name
	for _, entry := range slices.Backward(entries) {
		match := foreignWrite.FindStringSubmatch(entry.Text)
		if entry.Code != reason.SlotsChanged || match == nil {
			continue
		}
		version, _ := strconv.Unquote(match[1]) // An odd version leaves the row without one.
		written := slots.Find(slot.Name(match[2]))
		written.Name = slot.Name(match[2])
		row := d.handRow(written, later[written.Name], now)
		row.ToVersion, row.DeviceTime, row.Code, row.Text = version, entry.Time, entry.Code, entry.Text
		later[written.Name]++
		together := len(rows) > 0 && rows[0].ToVersion == version && rows[0].DeviceTime.Sub(entry.Time).Abs() < time.Second &&
			!slices.Contains(sameInstall, written.Name)
		switch {
		case !together:
			rows, sameInstall = slices.Insert(rows, 0, row), nil
		case written.Bootname != "":
			rows[0] = row
		}
		sameInstall = append(sameInstall, written.Name)
	}
	return rows
}

// handRow is keyed by the slot's count of writes, less the later ones, so that its boot finds the row again.
func (d *Device) handRow(written slot.Slot, later uint32, now time.Time) HistoryRow {
	name := reason.Clip(string(written.Name)+":"+written.Version, maxRowNameBytes)
	row := d.NewHistoryRow(fmt.Sprintf("hand:%s:%d", name, int64(written.Installs)-int64(later)), now)
	row.ByHand, row.Result = true, protocol.Written
	return row
}
