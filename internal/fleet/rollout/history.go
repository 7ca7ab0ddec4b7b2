package rollout

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

const (
	// maxRowEffects and maxRowNameBytes bound what a device can put into a row.
	maxRowEffects   = 128
	maxRowNameBytes = 255
)

// HistoryRow is one attempt, or one install by hand. It copies all that it names, so that it stays true when those change.
type HistoryRow struct {
	Device statement.DeviceID `json:"device"`
	// Key is the attempt's id, or else made of the slot. Number orders a device's rows.
	Key    string            `json:"key"`
	Number int               `json:"number"`
	ByHand bool              `json:"by_hand,omitzero"`
	Labels map[string]string `json:"labels,omitempty"`

	FromVersion string        `json:"from_version,omitempty"`
	ToVersion   string        `json:"to_version,omitempty"`
	Bundle      digest.SHA256 `json:"bundle,omitempty"`
	Signer      string        `json:"signer,omitempty"`
	Verified    bool          `json:"verified,omitzero"`

	Campaign   ID     `json:"campaign,omitzero"`
	StartedBy  string `json:"started_by,omitempty"`
	ApprovedBy string `json:"approved_by,omitempty"`
	ReleasedBy string `json:"released_by,omitempty"`

	// FirstAt is when the server first heard of it. At and DeviceTime are those of its result.
	FirstAt    time.Time             `json:"first_at"`
	At         time.Time             `json:"at"`
	DeviceTime time.Time             `json:"device_time,omitzero"`
	Result     protocol.AttemptState `json:"result"`
	Code       reason.Code           `json:"code,omitempty"`
	Text       string                `json:"text,omitempty"`
	Effects    []EffectResult        `json:"effects,omitempty"`
	// ReusedSlot means that the slot held the release already: nothing was written, and no install hook ran.
	ReusedSlot bool `json:"reused_slot,omitzero"`
	// Rebuilt marks a row that was pieced together from schema 1, which kept no labels of the time.
	Rebuilt bool `json:"rebuilt,omitzero"`

	// amends is set on news that makes no row by itself.
	amends bool
	// verdicts count only for effects that the row has.
	verdicts []EffectResult
	approval TakenApproval
	// slot is the one that an install by hand wrote.
	slot slot.Name
}

// EffectResult is the last that was heard of one effect of an attempt.
type EffectResult struct {
	Key   string `json:"key"`
	Name  string `json:"name"`
	State string `json:"state"`
}

// HistoryNews is what a device's new report and log entries add to its history. last is the report before, or nil. Merge fits each to the stored row.
func (f *FleetState) HistoryNews(d *Device, last *protocol.Report, entries []protocol.LogEntry, now time.Time) (news []HistoryRow) {
	status, before := d.Status(), (&LastReport{Report: last}).Status()
	from, earlierApproval := before.Observed.Version, d.Approval
	approvals := d.takeApprovals(entries)
	var working []int
	for _, attempt := range status.Attempts {
		i := slices.IndexFunc(before.Attempts, func(old protocol.Attempt) bool { return old.ID == attempt.ID })
		changed := i < 0 || before.Attempts[i].State != attempt.State || before.Attempts[i].Code != attempt.Code
		// An agent that has just started sends its status a round before its log.
		effects, approval := EffectsOf(string(attempt.ID), entries), approvalOf(attempt, approvals...)
		if logged := len(effects) > 0 || logsReuse(attempt, entries) || approval != (TakenApproval{}); changed || logged || !attempt.State.Ended() {
			if changed || !attempt.State.Ended() {
				working = append(working, len(news))
			}
			row := f.attemptRow(d, attempt, now)
			row.FromVersion, row.Effects = d.versionBefore(attempt, from), effects
			row.approval, row.ReusedSlot = approvalOf(attempt, approval, earlierApproval), attempt.ReusedSlot || logsReuse(attempt, entries)
			news = append(news, row)
		}
		if changed && attempt.State.Succeeded() {
			from = attempt.Version
		}
	}
	// A hawkBit client cannot tell an install by hand from a fall-back.
	if last == nil || last.Agent == HawkbitAgent || d.Hawkbit.Speaks {
		return news
	}
	byHand := slices.DeleteFunc(d.installsByHand(before, entries, now), d.isClientsInstall)
	if len(working) == 1 && !slices.ContainsFunc(byHand, func(row HistoryRow) bool { return !row.amends }) {
		news[working[0]].Effects = d.withUnlogged(news[working[0]].Effects, last, entries)
	}
	return append(news, d.withHandEffects(byHand, before.Observed, entries, now)...)
}

// NewHistoryRow has what every row of the device has.
func (d *Device) NewHistoryRow(key string, now time.Time) HistoryRow {
	return HistoryRow{Device: d.ID, Key: key, Labels: d.Labels(), FirstAt: now, At: now}
}

func (f *FleetState) attemptRow(d *Device, attempt protocol.Attempt, now time.Time) HistoryRow {
	row := d.NewHistoryRow(string(attempt.ID), now)
	row.DeviceTime, row.Result, row.Code, row.Text = attempt.Since, ShownState(attempt), attempt.Code, attempt.Text
	if d.Hawkbit.Speaks {
		row.DeviceTime = time.Time{}
	}
	var cause *Campaign
	if a := d.AssignmentWith(attempt.Digest); a != nil {
		cause = f.Campaign(a.Cause)
	}
	row.ToVersion = attempt.Version
	return f.WithCause(row, d, cause, Run{Bundle: attempt.Bundle, Version: attempt.Version}.realBundle())
}

// WithCause adds to a row what the fleet knows of its bundle, and of its campaign unless that is nil.
func (f *FleetState) WithCause(row HistoryRow, d *Device, cause *Campaign, bundle digest.SHA256) HistoryRow {
	row.Verified = f.Bundles[bundle].Verified
	row.Bundle, row.Signer, row.ToVersion = bundle, f.Bundles[bundle].Signer, cmp.Or(row.ToVersion, f.Bundles[bundle].Version)
	if cause == nil {
		return row
	}
	row.ReleasedBy = cause.releaserOf(bundle)
	if row.Campaign, row.StartedBy = cause.ID, cause.CreatedBy; d.isApproved(cause) {
		row.ApprovedBy = cmp.Or(d.Commands.Approvers[cause.ID], cause.ApprovedBy)
	} else if cause.Spec.Approval {
		row.ApprovedBy = approvedLocally
	}
	return row
}

// versionBefore is what ran when an attempt began. known is the last version that ran before it, as far as the fleet has heard.
func (d *Device) versionBefore(attempt protocol.Attempt, known string) string {
	observed := d.Status().Observed
	isLast, isBooted := attempt.ID == d.LastAttempt().ID, hasBooted(attempt, observed) || attempt.State.Succeeded()
	switch {
	case attempt.State == protocol.Satisfied:
		return cmp.Or(attempt.Version, known)
	case isLast && !isBooted && (known == "" || !attempt.State.Ended()):
		return cmp.Or(observed.Version, known)
	case isLast && known == "":
		for _, spare := range observed.Slots {
			if spare.Bootname != "" && spare.Name != observed.Booted && spare.Good {
				return spare.Version
			}
		}
	}
	return known
}

// Merge fits news to the stored row of its key, which is nil if there is none. It reports false if there is no row to save.
func (d *Device) Merge(stored *HistoryRow, news HistoryRow) (HistoryRow, bool) {
	news.FromVersion, news.ToVersion = reason.Clip(news.FromVersion, maxRowNameBytes), reason.Clip(news.ToVersion, maxRowNameBytes)
	news.Result, news.Code = protocol.AttemptState(reason.Clip(string(news.Result), maxRowNameBytes)), reason.Code(reason.Clip(string(news.Code), maxRowNameBytes))
	news.Bundle, news.Text = digest.SHA256(reason.Clip(string(news.Bundle), maxRowNameBytes)), reason.Clip(news.Text, reason.MaxTextBytes)
	if stored == nil {
		if !news.amends {
			d.HistoryRows++
		}
		news.Number, news.ApprovedBy = d.HistoryRows, news.approval.approver(news.ApprovedBy)
		return news, !news.amends
	}
	row := *stored
	row.ReusedSlot = row.ReusedSlot || news.ReusedSlot
	row.ToVersion, row.ApprovedBy = cmp.Or(row.ToVersion, news.ToVersion), news.approval.approver(row.ApprovedBy)
	for _, effect := range news.Effects {
		row.Effects = withEffect(row.Effects, effect)
	}
	for _, verdict := range news.verdicts {
		if slices.ContainsFunc(row.Effects, verdict.isSame) {
			row.Effects = withEffect(row.Effects, verdict)
		}
	}
	// A device whose records went back in time tells the same attempt again, and takes back no result.
	goesBack := row.Result.Succeeded() || row.Result.Ended() && !news.Result.Ended()
	switch {
	case news.Result == row.Result || news.Result == "":
		row.Code, row.Text = cmp.Or(news.Code, row.Code), cmp.Or(news.Text, row.Text)
	case !goesBack:
		row.Result, row.Code, row.Text, row.At, row.DeviceTime = news.Result, news.Code, cmp.Or(news.Text, row.Text), news.At, cmp.Or(news.DeviceTime, row.DeviceTime)
	}
	return row, true
}
