package console

import (
	"fmt"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

type assumptionsView struct {
	Items []standingAssumption
}

type standingAssumption struct {
	fleet.Assumption
	Withdraw control
}

func (assumptionsView) Title() string { return "Assumptions" }

func loadAssumptions(v *visit) (view, error) {
	page, err := v.fleet.Effects.Assumptions(v.ctx, v.by)
	var shown assumptionsView
	for _, a := range page.Items {
		shown.Items = append(shown.Items, standingAssumption{a, control{Do: "withdraw", Subject: fmt.Sprint(a.Number), Label: "Withdraw",
			Warning: "Each device drops the assumption when it next checks in. Doubts that it has answered stay answered."}})
	}
	return shown, err
}

func assume(v *visit) (done outcome, err error) {
	request := fleet.AssumptionRequest{Effect: v.field("effect"), Selector: v.field("selector"), Verdict: statement.Verdict(v.field("verdict")), Reason: v.field("reason")}
	var skipped fleet.Skipped
	if v.upload.Reader != nil {
		if request.Devices, skipped, err = devicelist.ReadIDList(v.upload); err != nil {
			return done, err
		}
	}
	assumed, err := v.fleet.Effects.Assume(v.ctx, v.by, request)
	done = outcome{notice: fmt.Sprintf("Assumption %d stands, and covers %s now.", assumed.Number, count(assumed.Devices, "device")), next: "/queue/assumptions"}
	if assumed.Unknown > 0 {
		done.notice += fmt.Sprintf(" The fleet does not have %s of the list, such as %s.", count(assumed.Unknown, "id"), assumed.UnknownSample[0])
	}
	done.notice += skippedWords(skipped)
	return done, err
}

// skippedWords names as many rows as a notice has room for.
func skippedWords(skipped fleet.Skipped) string {
	const named, rowBytes = 5, 40
	if skipped.Count == 0 {
		return ""
	}
	var rows []string
	for _, row := range skipped.Rows[:min(len(skipped.Rows), named)] {
		rows = append(rows, fmt.Sprintf("line %d, “%s”, since %s", row.Line, reason.Clip(row.Text, rowBytes), row.Why))
	}
	if more := skipped.Count - len(rows); more > 0 {
		rows = append(rows, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf(" Skipped %s of the file: %s.", count(skipped.Count, "row"), strings.Join(rows, "; "))
}

func withdrawAssumption(v *visit) (outcome, error) {
	withdrawn, err := v.fleet.Effects.Withdraw(v.ctx, v.by, v.field("subject"))
	return outcome{notice: fmt.Sprintf("Withdrew assumption %d.", withdrawn.Number)}, err
}

// effectsView is a device's finished effects. Its form names a key, so a page that is out of date orders no second redo.
type effectsView struct {
	Device statement.DeviceID
	Items  []fleet.FinishedEffect
}

func (e effectsView) Title() string { return "Finished effects of " + string(e.Device) }

func loadEffects(v *visit) (view, error) {
	page, err := v.fleet.Effects.Finished(v.ctx, v.by, v.deviceID())
	return effectsView{v.deviceID(), page.Items}, err
}

func redo(v *visit) (outcome, error) {
	finished, err := v.fleet.Effects.Finished(v.ctx, v.by, v.deviceID())
	if err != nil {
		return outcome{}, err
	}
	for _, effect := range finished.Items {
		if effect.Key == v.field("key") && effect.RedoBy != "" {
			return outcome{}, reason.Stale.Because("effect %s was already ordered done again by %s", effect.Name, effect.RedoBy)
		}
	}
	_, err = v.fleet.Effects.Redo(v.ctx, v.by, v.deviceID(), fleet.RedoRequest{Effect: v.field("key"), Reason: v.field("reason")})
	return outcome{notice: "Signed the redo. The device gets it when it next checks in."}, err
}
