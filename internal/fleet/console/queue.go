package console

import (
	"fmt"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

type queueView struct {
	fleet.Page[fleet.QueueItem]
	Controls []control
}

func (queueView) Title() string { return "Queue" }

func loadQueue(v *visit) (view, error) {
	counts, err := v.overview()
	if err != nil {
		return nil, err
	}
	var shown queueView
	if v.by.May(fleet.Admin) && counts.Queue[rollout.QuestionClaim] > 1 {
		shown.Controls = []control{{Do: "admit-uncontested", Label: "Admit uncontested",
			Warning: "This admits every new credential that is the only claim on an id with no credential, without comparing fingerprints. It is meant for a fleet rebuilt from a device list."}}
	}
	if waiting := counts.Queue[rollout.QuestionRelease]; waiting > 1 && v.maySteer() {
		shown.Controls = append(shown.Controls, control{Do: "release-all", Label: "Release all",
			Warning: fmt.Sprintf("Every device that waits to be released goes on as its question says. There are %s now.", count(waiting, "such device"))})
	}
	shown.Page, err = v.fleet.Queue.List(v.ctx, v.by, fleet.QueueQuery{Question: rollout.Question(v.query.Get("question")), Paging: v.paging()})
	return shown, err
}

func admitUncontested(v *visit) (outcome, error) {
	affected, err := v.fleet.Queue.AdmitUncontested(v.ctx, v.by)
	return reached("Admitted", affected), err
}

func releaseAll(v *visit) (outcome, error) {
	affected, err := v.fleet.Queue.ReleaseAll(v.ctx, v.by)
	return reached("Released", affected), err
}

// questionView is one item of the queue. It has a page of its own, which does
// not update itself: an answer must be to what the operator has read.
type questionView struct {
	fleet.QueueItem
	Detail fleet.DeviceDetail
}

func (q questionView) Title() string { return questionTitles[q.Question] + " on " + string(q.Device) }

// LostLedger reports whether reconciling the device also gives it a new ledger.
func (q questionView) LostLedger() bool {
	return slices.ContainsFunc(q.Detail.Queue, func(item fleet.QueueItem) bool { return item.Question == rollout.QuestionLostLedger })
}

func (v *visit) question() (rollout.Question, string) {
	return rollout.Question(v.query.Get("question")), v.query.Get("key")
}

func loadQuestion(v *visit) (view, error) {
	device, err := v.fleet.Devices.Get(v.ctx, v.by, v.deviceID())
	if err != nil {
		return nil, err
	}
	question, key := v.question()
	for _, item := range device.Queue {
		if item.Question == question && item.Key == key {
			return questionView{item, device}, nil
		}
	}
	return nil, reason.NotFound.Because("device %s no longer asks this question", device.ID).Then("see its timeline for how it was resolved")
}

func questionActions() map[string]action {
	answered := func(v *visit, did string) outcome {
		return outcome{notice: fmt.Sprintf("%s %s.", did, v.deviceID()), next: "/queue"}
	}
	claim := func(v *visit) fleet.Claim { return fleet.Claim{Fingerprint: v.query.Get("key")} }
	return map[string]action{
		"resolve": func(v *visit) (outcome, error) {
			return answered(v, "Signed your verdict for"), resolve(v)
		},
		"reconcile": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Reconcile(v.ctx, v.by, v.deviceID(), fleet.ReconcileRequest{
				Releases: split(v.field("releases"), ","), Transitions: split(v.field("transitions"), ","), NeverRan: v.form.Has("never_ran"), Only: v.form.Has("only"),
			})
			return answered(v, "Reconciled"), err
		},
		"release": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Release(v.ctx, v.by, v.deviceID())
			return answered(v, "Released"), err
		},
		"admit": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Admit(v.ctx, v.by, v.deviceID(), claim(v))
			return answered(v, "Admitted the new credential of"), err
		},
		"dismiss": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Dismiss(v.ctx, v.by, v.deviceID(), claim(v))
			return answered(v, "Dismissed the claim on"), err
		},
	}
}

func resolve(v *visit) error {
	typed := fields{Values: v.form}
	ruling := fleet.Ruling{Verdict: statement.Verdict(typed.text("verdict")), Reason: typed.text("reason"), Dispatch: new(typed.number("dispatch"))}
	if ruling.Question, ruling.Key = v.question(); typed.err != nil {
		return typed.err
	}
	_, err := v.fleet.Queue.Resolve(v.ctx, v.by, v.deviceID(), ruling)
	return err
}
