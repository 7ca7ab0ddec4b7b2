package rollout_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// enrol is the step "device ID [version=V] [board=B] [agent=old] [LABEL=VALUE...]".
func (w *world) enrol(id string, settings map[string]string) {
	labels := maps.Clone(settings)
	maps.DeleteFunc(labels, func(key, _ string) bool { return slices.Contains([]string{"version", "board", "agent"}, key) })
	p := w.NewPuppet(statement.DeviceID(id), labels)
	p.Holdable = settings["agent"] != "old"
	if !p.Holdable {
		p.Fields = withoutReuse(p.Fields)
	}
	observed := &p.Status.Observed
	observed.Version, observed.Compatible = cmp.Or(settings["version"], "1"), cmp.Or(settings["board"], fleettest.Compatible)
	observed.Slots[0].Version, w.devices[id] = observed.Version, p
	rigtest.Must(w.t, p.Enrol(w.EnrolmentToken))
	w.checkIn(p)
}

func withoutReuse(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return field == statement.FieldReuseSlot })
}

// act is the step "ID,...: [offline] WHAT". Unless they are offline, the devices then check in.
func (w *world) act(ids, words []string) {
	offline := words[0] == "offline"
	if offline {
		words = words[1:]
	}
	for _, id := range ids {
		p := w.devices[id]
		switch observed := &p.Status.Observed; words[0] {
		case "checks-in":
		case "polls":
			reply := fleettest.Get(p.Send(w.t.Context(), protocol.CheckIn{State: p.State()}))(w.t)
			if reply == nil {
				w.say("%s has no news", id)
				continue
			}
			if reply.Resend {
				w.say("%s is asked for a report", id)
			}
			rigtest.Must(w.t, p.Take(reply.Deliveries))
		case "misses-the-answer":
			fleettest.Get(p.Send(w.t.Context(), protocol.CheckIn{State: p.State(), Report: new(p.Report)}))(w.t)
			continue
		case "boots":
			written := p.Status.Attempts[len(p.Status.Attempts)-1]
			observed.Booted, observed.Version = written.Slot, written.Version
		case "passes-its-check":
			p.Status.Attempts = slices.Clone(p.Status.Attempts)
			p.Status.Attempts[len(p.Status.Attempts)-1].State = protocol.Confirmed
		case "turns-unhealthy":
			observed.Health = protocol.HealthFailed
		case "recovers":
			observed.Health = protocol.HealthPassed
		case "is-flashed":
			observed.Version, observed.Drift = words[1], len(p.Status.Attempts) > 0
		case "doubts":
			p.Doubt(words[1]).Status.Ledger.Attention[0].Key = "key-of-" + words[1]
		case "doubts-no-more":
			p.Status.Ledger.Attention = nil
		case "announces-its-reboot":
			p.Status.Hold, p.Status.HoldCode = nil, ""
			p.Note(reason.Noted, reason.Rebooting.Because("rebooting"))
			p.Log.Entries[len(p.Log.Entries)-1].Attempt = string(p.Status.Attempts[0].ID)
		case "holds":
			p.Status.Hold, p.Status.HoldCode = new("the product is busy"), reason.Code(words[1])
		case "runs-an-old-agent":
			p.Fields = withoutReuse(p.Fields)
		case "owes-its-stage":
			p.Status.OwedStage = reason.StageSkipped.Because("the confirmed stage is owed")
		case "loses-its-attempts":
			p.Status.Attempts = nil
		default:
			if p.Status.Desired == nil {
				w.t.Fatalf("%s has no intent, and cannot be %s", id, words[0])
			}
			version, _, _ := strings.Cut(w.bundles[p.Status.Desired.Artifact.SHA256], "/")
			if intent := lastIntent(w.t, p); !intent.Artifact.HasFile() {
				version = intent.Policy.SlotVersion
			}
			p.Reach(protocol.AttemptState(words[0]), version)
			observed.Drift = observed.Drift && !protocol.AttemptState(words[0]).Succeeded()
		}
		if !offline {
			w.checkIn(p)
		}
	}
}

func lastIntent(t *testing.T, p *fleettest.Puppet) statement.Intent {
	intent, _ := fleettest.Get(fleettest.Get(statement.Parse([]byte(p.Proof.Mark)))(t).Decode())(t).(statement.Intent)
	return intent
}

func (w *world) checkIn(p *fleettest.Puppet) {
	wasHeld := p.Held
	for _, said := range p.Sync().Told {
		w.say("%s gets %s", p.Device, w.describe(said))
	}
	switch p.Told = nil; {
	case p.Held && !wasHeld:
		w.say("%s is held: %s", p.Device, p.Hold.Code)
	case wasHeld && !p.Held:
		w.say("%s is held no more", p.Device)
	}
}

func (w *world) describe(said statement.Statement) string {
	switch said := said.(type) {
	case statement.Grant:
		return fmt.Sprintf("a grant to %s generation %d", said.Grant, said.Generation)
	case statement.Intent:
		if said.Action == statement.None {
			return fmt.Sprint("a tombstone, generation ", said.Generation)
		}
		text := fmt.Sprintf("bundle %s, generation %d", w.bundles[said.Artifact.SHA256], said.Generation)
		if !said.Artifact.HasFile() {
			text = fmt.Sprint("no bundle, generation ", said.Generation)
		}
		if said.Policy.ReuseSlot {
			text += ", from a slot with " + cmp.Or(said.Policy.SlotVersion, "that very bundle")
		}
		if said.Transition != "" {
			text += ", transition " + said.Transition
		}
		if from := said.Policy.FromVersions; from != nil {
			text += ", only from " + strings.Join(from, " or ")
		}
		return text
	}
	return "a " + strings.TrimPrefix(string(said.Kind()), "pawl-")
}
