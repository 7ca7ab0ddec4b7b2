package rollout_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

var admin = fleettest.Admin

// operate takes one of an operator's steps: a verb, what it is about, and settings.
// by=NAME is who acts, and saw=STATE, stops=N, failures=N and attempt=ID are what they saw.
func (w *world) operate(verb string, args []string) {
	ctx, name, settings := w.t.Context(), "", map[string]string{}
	if len(args) > 0 {
		name, settings = args[0], settingsOf(args[1:])
	}
	admin := fleet.Operator{Name: cmp.Or(settings["by"], admin.Name), Role: fleet.Admin}
	seen := fleet.Seen{State: rollout.State(settings["saw"]), Stops: w.optional(settings["stops"])}
	subset := fleet.Subset{Seen: seen, Failures: w.optional(settings["failures"]), Attempt: statement.AttemptID(settings["attempt"])}
	if id := settings["device"]; id != "" {
		subset.Devices = []statement.DeviceID{statement.DeviceID(id)}
	}
	recall := fleet.RecallRequest{Fallback: digest.SHA256(settings["fallback"]), Seen: seen, First: settings["saw"] == "no-recall"}
	if reuse, given := settings["reuse-slot"]; given {
		recall.ReuseSlot = new(reuse != "no")
	}
	switch verb {
	case "bundles":
		for _, bundle := range args {
			w.register(bundle)
		}
	case "import":
		w.accepted(w.Devices.Import(ctx, admin, strings.NewReader(strings.Join(args, "\n"))))
	case "label":
		w.accepted(w.Devices.Label(ctx, admin, statement.DeviceID(name), fleet.LabelChange{Set: settings}))
	case "start":
		w.accepted(w.Campaigns.Create(ctx, admin, w.spec(name, settings)))
	case "pause":
		w.accepted(w.Campaigns.Pause(ctx, admin, name, seen))
	case "resume":
		w.accepted(w.Campaigns.Resume(ctx, admin, name, fleet.ResumeRequest{Seen: seen, Failures: subset.Failures}))
	case "advance":
		w.accepted(w.Campaigns.Advance(ctx, admin, name, fleet.AdvanceRequest{Wave: w.number(settings["wave"])}))
	case "cancel":
		w.accepted(w.Campaigns.Cancel(ctx, admin, name, subset))
	case "approve":
		w.reached(w.Campaigns.Approve(ctx, admin, name, subset))
	case "waive":
		w.reached(w.Campaigns.WaiveBudget(ctx, admin, name, subset))
	case "retry":
		w.reached(w.Campaigns.Retry(ctx, admin, name, subset))
	case "recall":
		w.accepted(w.Campaigns.Recall(ctx, admin, name, recall))
	case "recall-bundle":
		w.accepted(w.Bundles.Recall(ctx, admin, name, fleet.BundleRecallRequest{Reason: "it crashes", RecallRequest: recall}))
	case "reinstate":
		w.accepted(w.Bundles.Reinstate(ctx, admin, name))
	case "release":
		w.accepted(w.Queue.Release(ctx, admin, statement.DeviceID(name), fleet.ReleaseRequest{}))
	case "revoke":
		w.accepted(w.Devices.Revoke(ctx, admin, statement.DeviceID(name), fleet.RevokeRequest{}))
	case "rule":
		ruling := fleet.Ruling{Question: rollout.QuestionEffect, Key: "key-of-" + settings["effect"], Verdict: statement.Verdict(settings["verdict"]), Reason: "looked", Dispatch: w.optional(settings["dispatch"])}
		detail, err := w.Queue.Resolve(ctx, admin, statement.DeviceID(name), ruling)
		if w.accepted(detail, err) {
			w.say("%s", cmp.Or(detail.Unchanged, "signed: "+detail.AfterVerdict()))
		}
	case "settle":
		item := fleettest.Get(w.Devices.Get(ctx, admin, statement.DeviceID(name)))(w.t).Queue[0]
		w.accepted(w.Queue.Resolve(ctx, admin, item.Device, fleet.Ruling{Question: item.Question, Key: item.Key, Verdict: statement.Verdict(settings["verdict"]), Reason: "looked"}))
	case "keep":
		w.accepted(w.Tokens.Keep(ctx, admin, name))
	case "hand-over":
		w.HandOver()
	default:
		w.look(verb, name, settings)
	}
}

// reached notes a refusal, or why an action changed nothing.
func (w *world) reached(affected fleet.Affected, err error) {
	if w.accepted(affected, err) && affected.Unchanged != "" {
		w.say("unchanged: %s", affected.Unchanged)
	}
}

func (w *world) look(verb, name string, settings map[string]string) {
	switch ctx := w.t.Context(); verb {
	case "show":
		c := w.Show(name)
		var members []string
		for _, m := range fleettest.Get(w.Campaigns.Members(ctx, admin, name, fleet.MemberQuery{}))(w.t).Items {
			members = append(members, fmt.Sprint(m.Device.ID, " ", m.Progress))
		}
		w.say("%s, exit %d: %s", c.State, c.Why.Code.Exit(), c.Why.Text)
		w.say("devices: %s", cmp.Or(strings.Join(members, ", "), "none"))
	case "why":
		d := fleettest.Get(w.Devices.Get(ctx, admin, statement.DeviceID(name)))(w.t)
		w.say("goal %s: %s", d.Goal, d.Why.Text)
	case "page":
		d := fleettest.Get(w.Devices.Get(ctx, admin, statement.DeviceID(name)))(w.t)
		w.say("%s", d.Why.Text)
		w.say("next: %s", d.Why.Next)
	case "last-audited":
		entry := fleettest.Get(w.Audit(ctx, admin, fleet.AuditQuery{}))(w.t).Items[0]
		w.say("%s, %s: %s", entry.Actor, entry.Action, entry.Detail)
	case "queue":
		for _, item := range fleettest.Get(w.Queue.List(ctx, admin, fleet.QueueQuery{}))(w.t).Items {
			w.say("%s: %s", item.Device, item.Question)
		}
	case "review":
		review := fleettest.Get(w.Authority.Review(ctx, admin))(w.t)
		w.say("frozen: %v; devices ahead: %d", review.Freeze != nil, review.Ahead)
	case "export":
		statements, err := w.Devices.Statements(ctx, admin, statement.DeviceID(name))
		w.accepted(statements, err)
		for _, delivery := range statements.Deliveries {
			w.say("the stick has %s", w.describe(fleettest.Get(fleettest.Get(statement.Parse([]byte(delivery.Statement)))(w.t).Decode())(w.t)))
		}
	case "preview":
		w.showPreview(w.spec(name, settings))
	default:
		w.attend(verb, name, settings)
	}
}

func (w *world) showPreview(spec fleet.Spec) {
	preview, err := w.Campaigns.Preview(w.t.Context(), admin, spec)
	if !w.accepted(preview, err) {
		return
	}
	var bundles []string
	for _, bundle := range preview.Bundles {
		bundles = append(bundles, w.bundles[bundle.SHA256])
	}
	waves := make([][]statement.DeviceID, len(preview.Waves))
	for _, m := range preview.Members {
		waves[m.Wave-1] = append(waves[m.Wave-1], m.ID)
	}
	w.preview = preview.ID
	w.say("bundles %v, waves %v; %d downgraded, %d dropped, %d taken", bundles, waves, preview.Downgraded, preview.Dropped, preview.Taken)
}

// register takes "VERSION" or "VERSION/BOARD".
func (w *world) register(name string) {
	version, board, _ := strings.Cut(name, "/")
	info := fleet.BundleInfo{Version: version, Compatible: cmp.Or(board, fleettest.Compatible), SHA256: digest.Of([]byte(name))}
	w.bundles[info.SHA256] = name
	w.accepted(w.Bundles.Register(w.t.Context(), admin, fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/" + name, Size: 1, HawkbitHashes: fleet.HawkbitHashes{SHA1: string(info.SHA256[:40])}}))
}

// spec is for all devices in one wave, unless it says otherwise. A stepping stone is written via=STONE:FROM.
func (w *world) spec(name string, settings map[string]string) fleet.Spec {
	has := func(flag string) bool { _, given := settings[flag]; return given }
	seconds := func(key string) int {
		return int(fleettest.Get(time.ParseDuration(cmp.Or(settings[key], "0s")))(w.t).Seconds())
	}
	spec := fleet.Spec{
		Name: name, Bundle: digest.SHA256(settings["bundle"]), Selector: cmp.Or(settings["selector"], rollout.Selector{}.String()), Transition: settings["transition"],
		MaxFailurePercent: w.number(settings["max-failures"]), Canaries: w.number(settings["canaries"]), MaxInFlight: w.number(settings["max-in-flight"]),
		SoakSeconds: seconds("soak"), SilenceSeconds: seconds("silence"),
		Among: strings.ReplaceAll(settings["among"], ":", "="), Closed: has("closed"), Approval: has("approval"), AllowDowngrade: has("allow-downgrade"), ManualAdvance: has("manual-advance"),
		CountWritten: has("count-written"),
	}
	if strings.Contains(settings["bundle"], "/") {
		spec.Bundle = digest.Of([]byte(settings["bundle"]))
	}
	for percent := range strings.SplitSeq(cmp.Or(settings["waves"], "100"), ",") {
		spec.Waves = append(spec.Waves, w.number(percent))
	}
	if has("from") {
		spec.FromVersions = strings.Split(settings["from"], ",")
	}
	if stone, from, found := strings.Cut(settings["via"], ":"); found {
		spec.Via = []fleet.Stone{{Bundle: digest.SHA256(stone), FromVersions: strings.Split(from, ",")}}
	}
	if has("expires") {
		spec.NotAfter = w.Options.Service.Now().Add(time.Duration(seconds("expires")) * time.Second)
	}
	if has("as-previewed") {
		spec.Preview = w.preview
	}
	return spec
}

func (w *world) number(text string) int { return fleettest.Get(strconv.Atoi(cmp.Or(text, "0")))(w.t) }

// optional is nil for a setting that was left out.
func (w *world) optional(text string) *int {
	if text == "" {
		return nil
	}
	return new(w.number(text))
}
