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
		shown.Controls = []control{{Do: "admit-uncontested", Label: "Admit uncontested", Seen: map[string]string{"questions": fmt.Sprint(counts.Queue[rollout.QuestionClaim])},
			Warning: "This admits every new credential that is the only claim on an id with no credential, without comparing fingerprints. It is meant for a fleet rebuilt from a device list."}}
	}
	if waiting := counts.Queue[rollout.QuestionRelease]; waiting > 1 && v.maySteer() {
		shown.Controls = append(shown.Controls, control{Do: "release-all", Label: "Release all", Seen: map[string]string{"questions": fmt.Sprint(waiting)},
			Warning: fmt.Sprintf("Every device that waits to be released goes on as its question says. There are %s now.", count(waiting, "such device"))})
	}
	shown.Page, err = v.fleet.Queue.List(v.ctx, v.by, fleet.QueueQuery{Question: rollout.Question(v.query.Get("question")), Paging: v.paging()})
	return shown, err
}

func admitUncontested(v *visit) (outcome, error) {
	admitted, err := v.fleet.Queue.AdmitUncontested(v.ctx, v.by, fleet.AllRequest{Questions: v.shownNumber("questions")})
	return reached("You admitted", admitted), refusedIf(admitted.Unchanged, err)
}

func releaseAll(v *visit) (outcome, error) {
	released, err := v.fleet.Queue.ReleaseAll(v.ctx, v.by, fleet.AllRequest{Questions: v.shownNumber("questions")})
	return reached("You released", released), refusedIf(released.Unchanged, err)
}

// questionView is one item of the queue. It has a page of its own, which does
// not update itself: an answer must be to what the operator has read.
type questionView struct {
	fleet.QueueItem
	Detail fleet.DeviceDetail
	// Closed means that the device no longer asks. Answer is the last that an operator gave, if any.
	Closed bool
	Answer *fleet.Answer
}

func (q questionView) Title() string { return questionTitles[q.Question] + " on " + string(q.Device) }

// Losses are the questions that reconciling the device answers together.
func (q questionView) Losses() []fleet.QueueItem {
	return slices.DeleteFunc(slices.Clone(q.Detail.Queue), func(item fleet.QueueItem) bool {
		return !slices.Contains([]rollout.Question{rollout.QuestionLostOrdering, rollout.QuestionLostLedger, rollout.QuestionBehind}, item.Question)
	})
}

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
	if questionTitles[question] == "" {
		return nil, reason.NotFound.Because("the queue has no such kind of question")
	}
	shown := questionView{QueueItem: fleet.QueueItem{Device: device.ID, OpenQuestion: fleet.OpenQuestion{Question: question, Key: key}}, Detail: device, Closed: true}
	if i := slices.IndexFunc(device.Answers, func(a fleet.Answer) bool { return a.Question == question && a.Key == key }); i >= 0 {
		shown.Answer, shown.Name = &device.Answers[i], device.Answers[i].Name
	}
	if i := slices.IndexFunc(device.Queue, func(item fleet.QueueItem) bool { return item.Question == question && item.Key == key }); i >= 0 {
		shown.QueueItem, shown.Closed = device.Queue[i], false
	}
	return shown, nil
}

func questionActions() map[string]action {
	answered := func(v *visit, format string) outcome {
		return outcome{notice: fmt.Sprintf(format, v.deviceID()), next: "/queue"}
	}
	claim := func(v *visit) fleet.Claim { return fleet.Claim{Fingerprint: v.query.Get("key")} }
	return map[string]action{
		"resolve": resolve,
		"reconcile": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Reconcile(v.ctx, v.by, v.deviceID(), fleet.ReconcileRequest{
				Releases: split(v.field("releases"), ","), Transitions: split(v.field("transitions"), ","), NeverRan: v.form.Has("never_ran"), Only: v.form.Has("only"), Keys: v.form["loss"],
			})
			return answered(v, "You reconciled %s. It goes on when it next checks in."), err
		},
		"release": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Release(v.ctx, v.by, v.deviceID(), fleet.ReleaseRequest{Reason: v.form.Get("shown")})
			return answered(v, "You released %s. It goes on when it next checks in."), err
		},
		"admit": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Admit(v.ctx, v.by, v.deviceID(), claim(v))
			return answered(v, "You admitted the new credential of %s."), err
		},
		"dismiss": func(v *visit) (outcome, error) {
			_, err := v.fleet.Queue.Dismiss(v.ctx, v.by, v.deviceID(), claim(v))
			return answered(v, "You dismissed the claim on %s."), err
		},
	}
}

// resolve leads to the device's page if that has the next step.
func resolve(v *visit) (outcome, error) {
	ruling := fleet.Ruling{Verdict: statement.Verdict(v.field("verdict")), Reason: v.field("reason"), Dispatch: v.shownNumber("dispatch")}
	ruling.Question, ruling.Key = v.question()
	device, err := v.fleet.Queue.Resolve(v.ctx, v.by, v.deviceID(), ruling)
	done := outcome{notice: device.AfterVerdict(), next: "/queue"}
	if device.NeedsRetry() {
		done.next = devicePath(device.ID)
	}
	return done, refusedIf(device.Unchanged, err)
}
