package rollout

import (
	"cmp"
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

// checkEnded reads one about a slot that has passed its check, or is left for failing it.
var checkEnded = regexp.MustCompile(`^slot ([^ ,]+)(, version .*,)? (passed its check|.*; falling back to slot)`)

// installsByHand lists the installs that a device's log tells of, and what has become of the one that runs.
func (d *Device) installsByHand(before protocol.Status, entries []protocol.LogEntry, now time.Time) []HistoryRow {
	rows, observed, was := d.WrittenByHand(entries, now), d.Status().Observed, before.Observed
	d.chainByHand(rows, was, now)
	row := d.bootedRow(observed, now)
	same := observed.Booted == was.Booted && observed.Version == was.Version && observed.Health == was.Health
	isNews := !same || hasKey(rows, row.Key)
	if rows = append(rows, d.checksByHand(entries, now)...); !isNews || observed.Version == "" || bootedAttempt(d.Status()) != nil {
		return rows
	}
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

// checksByHand reads how the checks of slots have ended, since no status shows those of a boot that is over.
func (d *Device) checksByHand(entries []protocol.LogEntry, now time.Time) (rows []HistoryRow) {
	slots, later := slot.Snapshot{Slots: d.Status().Observed.Slots}, map[slot.Name]uint32{}
	for _, entry := range slices.Backward(entries) {
		if match := foreignWrite.FindStringSubmatch(entry.Text); match != nil && entry.Code == reason.SlotsChanged {
			later[slot.Name(match[2])]++
		}
		match := checkEnded.FindStringSubmatch(entry.Text)
		if match == nil || entry.Attempt != "" {
			continue
		}
		row := d.handRow(slots.Find(slot.Name(match[1])), later[slot.Name(match[1])], now)
		if row.Result, row.DeviceTime, row.amends = protocol.Confirmed, entry.Time, true; entry.Code != reason.HealthPassed {
			row.Result, row.Code, row.Text = protocol.RolledBack, entry.Code, entry.Text
		}
		rows = slices.Insert(rows, 0, row)
	}
	return rows
}

// chainByHand says what ran before each install. RAUC does not write the slot
// that runs, so one that is followed by a write of another slot has booted.
func (d *Device) chainByHand(rows []HistoryRow, was protocol.Observed, now time.Time) {
	from := was.Version
	// An agent that has just started sends its status a round before its log.
	if shownAlready := hasKey(rows, d.bootedRow(was, now).Key); shownAlready {
		from = d.PreviousVersion
	}
	for i := range rows {
		if i > 0 && rows[i].slot != rows[i-1].slot {
			from = rows[i-1].ToVersion
		}
		rows[i].FromVersion = from
	}
	observed := d.Status().Observed
	spares := slices.DeleteFunc(slices.Clone(observed.Slots), func(s slot.Slot) bool { return s.Bootname == "" || s.Name == observed.Booted })
	if last := len(rows) - 1; last >= 0 && rows[last].slot == observed.Booted && len(spares) == 1 {
		rows[last].FromVersion = cmp.Or(spares[0].Version, from)
	}
}

func hasKey(rows []HistoryRow, key string) bool {
	return slices.ContainsFunc(rows, func(row HistoryRow) bool { return row.Key == key })
}

// bootedRow is that of a running system, if it was installed by hand.
func (d *Device) bootedRow(observed protocol.Observed, now time.Time) HistoryRow {
	return d.handRow(slot.Snapshot{Slots: observed.Slots}.Find(observed.Booted), 0, now)
}

// withHandEffects places the effects that belong to no attempt. A hook's belong to the
// write that follows, perhaps in a later report, and a stage's to the system that ran it.
func (d *Device) withHandEffects(rows []HistoryRow, was protocol.Observed, entries []protocol.LogEntry, now time.Time) []HistoryRow {
	var staged, verdicts []EffectResult
	amend := func(ran HistoryRow) {
		if len(staged)+len(verdicts) > 0 {
			ran.Result, ran.Effects, ran.verdicts, ran.amends = "", staged, verdicts, true
			rows, staged, verdicts = append(rows, ran), nil, nil
		}
	}
	for _, entry := range entries {
		switch {
		case entry.Decision == reason.Decision(protocol.Dispatched) || entry.Code == reason.HealthPassed:
			d.HandEffects = nil // Their install has ended with nothing written.
		case entry.Attempt != "":
		case entry.During == reason.DuringInstall:
			d.HandEffects = withEffectIn(d.HandEffects, entry.Entry)
		case entry.During == reason.DuringStage:
			staged = withEffectIn(staged, entry.Entry)
		case entry.Code == reason.EffectResolved:
			verdicts = withEffectIn(verdicts, entry.Entry)
		case entry.Code == reason.SlotsChanged:
			if i := slices.IndexFunc(rows, func(row HistoryRow) bool { return row.Text == entry.Text && row.DeviceTime.Equal(entry.Time) }); i >= 0 {
				rows[i].Effects, d.HandEffects = d.HandEffects, nil
				if ran := d.bootedRow(was, now); !hasKey(rows[i:], ran.Key) {
					amend(ran)
				}
				staged = nil // Or else it is not known which system ran them.
			}
		}
	}
	amend(d.bootedRow(d.Status().Observed, now))
	return rows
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
	row.ByHand, row.Result, row.slot = true, protocol.Written, written.Name
	return row
}
