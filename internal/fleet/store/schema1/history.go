package schema1

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// NoteApproval learns from the audit log who approved what, which schema 1 kept nowhere else.
func (f *Fleet) NoteApproval(entry store.AuditEntry) {
	if c := f.CampaignNamed(entry.Subject); entry.Action == "campaign.approve" && c != nil {
		c.ApprovedBy = entry.Actor
	}
	name := strings.TrimSuffix(strings.TrimPrefix(entry.Detail, "campaign "), " is approved for this device")
	if c := f.CampaignNamed(name); entry.Action == "device.approve" && c != nil {
		if f.approvers[entry.Device()] == nil {
			f.approvers[entry.Device()] = map[rollout.ID]string{}
		}
		f.approvers[entry.Device()][c.ID] = entry.Actor
	}
}

// History pieces together an upgraded device's rows, oldest first, and what it ran. The sources are its last
// report, its timeline for the attempts that it has forgotten, and its campaigns' results for those that both have.
func (f *Fleet) History(d *rollout.Device, was Device) (rows []rollout.HistoryRow, changes []rollout.Change) {
	if d.Report == nil {
		return nil, nil
	}
	var log []protocol.LogEntry
	for _, event := range was.Events {
		log = append(log, protocol.LogEntry{Time: event.DeviceTime, Entry: event.Entry})
	}
	rows = f.withTimeline(d, was, f.HistoryNews(d, nil, nil, d.SeenAt))
	for _, m := range was.Members {
		c := &f.old[m.Campaign-1]
		if hasRow := slices.ContainsFunc(rows, func(row rollout.HistoryRow) bool { return row.Campaign == c.ID }); !hasRow {
			rows = append(rows, f.resultRow(d, c, m)...)
		}
	}
	for i := range rows {
		rows[i].Effects, rows[i].Rebuilt = rollout.EffectsOf(rows[i].Key, log), true
		rows[i].ApprovedBy = cmp.Or(f.approvers[d.ID][rows[i].Campaign], rows[i].ApprovedBy)
	}
	slices.SortStableFunc(rows, func(a, b rollout.HistoryRow) int { return a.At.Compare(b.At) })
	return rows, chain(d, rows)
}

// withTimeline dates the rows of the last report, and adds those that only the timeline has.
func (f *Fleet) withTimeline(d *rollout.Device, was Device, rows []rollout.HistoryRow) []rollout.HistoryRow {
	reported := len(rows)
	for number, event := range was.Events {
		state := protocol.AttemptState(event.Decision)
		for _, row := range d.WrittenByHand([]protocol.LogEntry{{Time: event.DeviceTime, Entry: event.Entry}}, event.At) {
			rows = withHandRow(d, rows, row, number)
		}
		if isState := state.Ended() || state == protocol.Dispatched || state == protocol.Written; !isState || event.Attempt == "" || event.Effect != "" {
			continue
		}
		i := slices.IndexFunc(rows, func(row rollout.HistoryRow) bool { return row.Key == event.Attempt })
		if i < 0 {
			i, rows = len(rows), append(rows, f.forgottenRow(d, was, event))
		}
		row := &rows[i]
		if i >= reported {
			row.Result, row.Code, row.Text, row.DeviceTime = state, event.Code, event.Redacted().Text, event.DeviceTime
		}
		if event.At.Before(row.FirstAt) {
			row.FirstAt = event.At
		}
		if state == row.Result {
			row.At = event.At
		}
	}
	return rows
}

// withHandRow adds an install by hand, unless it is another slot of the one before.
func withHandRow(d *rollout.Device, rows []rollout.HistoryRow, row rollout.HistoryRow, number int) []rollout.HistoryRow {
	if n := len(rows); n > 0 && rows[n-1].ByHand && rows[n-1].At.Equal(row.At) && rows[n-1].ToVersion == row.ToVersion {
		return rows
	}
	// Only the last write of a slot can still boot, so it keeps the key by which that finds the row.
	for i := range rows {
		if rows[i].Key == row.Key {
			rows[i].Key += ":" + strconv.Itoa(number)
		}
	}
	if d.Running.Bundle == "" && d.Running.Version == row.ToVersion && d.Status().Observed.Health == protocol.HealthPassed {
		row.Result = protocol.Confirmed
	}
	return append(rows, row)
}

func (f *Fleet) forgottenRow(d *rollout.Device, was Device, event store.Event) rollout.HistoryRow {
	row := d.NewHistoryRow(event.Attempt, event.At)
	for _, m := range was.Members {
		c := &f.old[m.Campaign-1]
		spokenIn := slices.Contains(f.epochsOf(c.ID), f.Domain(statement.Epoch(event.Epoch)))
		if i := slices.IndexFunc(c.Stages, func(s stage) bool { return uint64(s.Generation) == event.Generation }); i >= 0 && spokenIn {
			return f.WithCause(row, d, f.Campaign(c.ID), cmp.Or(c.Stages[i].Bundle, m.Bundle))
		}
	}
	return row
}

// resultRow has no time but that at which the device's wave opened.
func (f *Fleet) resultRow(d *rollout.Device, c *Campaign, m Member) []rollout.HistoryRow {
	result, has := map[rollout.Progress]protocol.AttemptState{rollout.Succeeded: protocol.Confirmed, rollout.Failed: protocol.Failed}[m.Progress]
	bundle := cmp.Or(c.final().Bundle, m.Bundle)
	if !has || bundle == "" || !m.Released || m.Progress == rollout.Failed && d.Status().Desired != nil && d.Status().Desired.Generation == c.final().Generation {
		return nil
	}
	row := d.NewHistoryRow(fmt.Sprint("campaign:", c.ID), cmp.Or(c.Waves[m.Wave-1].OpenedAt, c.CreatedAt))
	row.Result, row.Text = result, "only the campaign's result was kept, and the time is that at which the wave opened"
	return []rollout.HistoryRow{f.WithCause(row, d, f.Campaign(c.ID), bundle)}
}

// chain gives each row the version before it, and lists what the device ran.
func chain(d *rollout.Device, rows []rollout.HistoryRow) (changes []rollout.Change) {
	ran := rollout.Change{Device: d.ID}
	move := func(version string, bundle digest.SHA256, at time.Time) {
		if version != ran.Version || bundle != ran.Bundle {
			ran.Version, ran.Bundle, ran.HeardBefore = version, bundle, ran.At
			if ran.At = at; at.Before(ran.HeardBefore) {
				ran.At = ran.HeardBefore
			}
			changes = append(changes, ran)
		}
	}
	successes := slices.DeleteFunc(slices.Clone(rows), func(row rollout.HistoryRow) bool { return !row.Result.Succeeded() })
	switch since := cmp.Or(d.EnrolledAt, d.SeenAt); {
	case len(successes) == 0 && d.PreviousVersion == "":
		move(d.Running.Version, d.Running.Bundle, since)
	case len(successes) == 1 && successes[0].ToVersion == d.Running.Version:
		move(cmp.Or(successes[0].FromVersion, d.PreviousVersion), "", since)
	case len(rows) > 0:
		move(rows[0].FromVersion, "", since)
	}
	for i, row := range rows {
		if rows[i].FromVersion = cmp.Or(ran.Version, row.FromVersion); row.Result.Succeeded() {
			move(row.ToVersion, row.Bundle, row.At)
		}
	}
	move(d.Running.Version, d.Running.Bundle, d.SeenAt)
	return changes
}
