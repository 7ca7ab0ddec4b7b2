package rollout_test

import (
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/sheet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

// attend takes the operator's steps that are about needs, history and retiring.
func (w *world) attend(verb, name string, settings map[string]string) {
	switch ctx := w.t.Context(); verb {
	case "needs":
		needs := fleettest.Get(w.Overview(ctx, admin))(w.t).Needs
		for _, need := range needs {
			w.say("%s, %s: %s", need.Kind, need.Subject, need.Reason)
			w.checkDevicesOf(need)
		}
		if len(needs) == 0 {
			w.say("none")
		}
	case "causes":
		for _, cause := range w.Show(name).Causes {
			members := fleettest.Get(w.Campaigns.Members(ctx, admin, name, fleet.MemberQuery{Cause: cause.ID}))(w.t).Items
			w.say("%d, the first %s: %s", cause.Devices, members[0].Device.ID, cause.Reason)
		}
	case "retire", "unretire":
		change := fleet.DeviceChange{Devices: []statement.DeviceID{statement.DeviceID(name)}, Retired: new(verb == "retire")}
		if change.Count = w.optional(settings["count"]); change.Count != nil {
			change.Devices, change.Among = nil, name
		}
		w.accepted(w.Devices.Change(ctx, admin, change))
	case "devices":
		page := fleettest.Get(w.Devices.List(ctx, admin, fleettest.Get(fleet.ParseAmong(name))(w.t)))(w.t)
		var ids []statement.DeviceID
		for _, d := range page.Items {
			ids = append(ids, d.ID)
		}
		w.say("%v, of %d in the fleet", ids, fleettest.Get(w.Overview(ctx, admin))(w.t).Devices)
	case "history":
		for _, i := range slices.Backward(fleettest.Get(w.History.List(ctx, admin, fleet.HistoryQuery{Device: statement.DeviceID(name), Since: settings["since"]}))(w.t).Items) {
			w.say("%s %s %v: %s to %s (bundle %q), %s; campaign %q by %q, approved %q; effects %q", i.At.Format(time.TimeOnly), i.Device, i.Labels, i.FromVersion, i.ToVersion,
				w.bundles[i.SHA256], i.Result, i.Campaign, i.StartedBy, i.ApprovedBy, sheet.Effects(i.Effects))
		}
	case "ran":
		for _, p := range fleettest.Get(w.History.Periods(ctx, admin, fleet.PeriodQuery{On: name}))(w.t).Items {
			w.say("%s ran %s (bundle %q), heard from %s to %s; certain: %v", p.Device, p.Version, w.bundles[p.SHA256], p.FirstHeard.Format(time.TimeOnly), p.LastHeard.Format(time.TimeOnly), p.Certain)
		}
	case "reports":
		w.reports(w.devices[name], settings)
	default:
		w.t.Fatalf("there is no step %q", verb)
	}
}

func (w *world) checkDevicesOf(need fleet.Need) {
	listed := fleettest.Get(w.Devices.List(w.t.Context(), admin, fleet.DeviceQuery{Need: string(need.ID)}))(w.t)
	if need.Next == "" || need.Since.IsZero() || *listed.Total != need.Devices {
		w.t.Errorf("%+v lists %d devices", need, *listed.Total)
	}
}

// reports is the step "reports ID hold=CODE | doubt=EFFECT | failure=WORDS_WITH_UNDERSCORES | by-hand=VERSION | boots=SLOT",
// or with install=EFFECT or stage=EFFECT for one that is done outside any attempt, or ruled=EFFECT for a verdict on it.
func (w *world) reports(p *fleettest.Puppet, settings map[string]string) {
	status := &p.Status
	status.Observed.Slots, status.Attempts = slices.Clone(status.Observed.Slots), slices.Clone(status.Attempts)
	for what, value := range settings {
		switch what {
		case "hold":
			if status.Hold, status.HoldCode = nil, reason.Code(value); value != "" {
				status.Hold = new("its words for " + value)
			}
		case "doubt":
			p.Doubt(value)
		case "failure":
			p.Reach(protocol.Failed, "2")
			status.Attempts[len(status.Attempts)-1].Text = strings.ReplaceAll(value, "_", " ")
		case "by-hand":
			spare := &status.Observed.Slots[1]
			spare.Version, spare.Installs = value, spare.Installs+1
			for _, name := range []slot.Name{"appfs.1", spare.Name} {
				p.Note(reason.Noted, reason.SlotsChanged.Because("an install that Pawl did not dispatch wrote version %q to slot %s", value, name))
			}
		case "install", "stage":
			p.Note(reason.Noted, reason.EffectDone.Because("effect %s is done", value))
			p.Log.Entries[len(p.Log.Entries)-1].During = reason.During(what)
		case "ruled":
			p.Note(reason.Accepted, reason.EffectResolved.Because("an operator resolved effect %s as not-done: looked", value))
		case "boots":
			booted := slot.Snapshot{Slots: status.Observed.Slots}.Find(slot.Name(value))
			status.Observed.Booted, status.Observed.Version = booted.Name, booted.Version
		}
	}
	w.checkIn(p)
}
