package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

func deviceShowCommand() *cobra.Command {
	return onDevice(&cobra.Command{Use: "show ID", Short: "Show a device, and why it has not updated"},
		func(ctx context.Context, op operatorSession, id statement.DeviceID, _ []string) (fleet.DeviceDetail, error) {
			return op.fleet.Device(ctx, id)
		}, printDevice)
}

func printDevice(op operatorSession, device fleet.DeviceDetail) {
	link := "offline"
	if device.Online {
		link = "online"
	}
	rows := append(whyRows("Why", device.Why), []string{"Device", fmt.Sprintf("%s, %s", device.ID, device.Condition)}, []string{"Goal", goalText(device)})
	rows = append(rows, []string{"Desired", assignment(device.Desired)})
	if device.Upcoming != nil {
		rows = append(rows, []string{"Upcoming", assignment(device.Upcoming)})
	}
	active := none
	if attempt := device.Active; attempt != nil {
		active = fmt.Sprintf("attempt %s of generation %d is %s", attempt.ID, attempt.Generation, attempt.State)
	}
	rows = append(rows, []string{"Active", active})
	if device.Status != nil {
		observed := device.Status.Observed
		rows = append(rows, []string{"Observed", fmt.Sprintf("%s in slot %s, %s",
			cmp.Or(observed.Version, "an unknown version"), orNone(observed.Booted), cmp.Or(string(observed.Health), "not checked"))})
	}
	op.Table(append(rows,
		[]string{"Seen", utc(device.SeenAt) + ", " + link},
		[]string{"Data", dataText(device.Device)},
		[]string{"Labels", labelList(device.Labels)},
		[]string{"Compatible", orNone(device.Compatible)},
		[]string{"Fingerprint", orNone(device.Fingerprint)},
	))
	for _, item := range device.Queue {
		op.Linef("")
		printQuestion(op, item)
	}
}

func goalText(device fleet.DeviceDetail) string {
	switch device.Goal {
	case rollout.ActionInstall:
		if device.Desired != nil && device.Desired.Bundle != nil {
			return "install " + device.Desired.Bundle.Title()
		}
	case rollout.ActionHold:
		if desired := device.Desired; desired != nil && (desired.State == rollout.Paused || desired.State == rollout.Halted) {
			return fmt.Sprintf("hold, while campaign %s is %s", desired.Name, desired.State)
		}
		return "hold: stay where it is"
	case rollout.ActionStop:
		return "stop: give up an install that is no longer wanted"
	case rollout.ActionNone:
	}
	return orNone(device.Goal)
}

func assignment(assigned *fleet.Assignment) string {
	if assigned == nil {
		return none
	}
	return fmt.Sprintf("%s, generation %d of campaign %s, wave %d: %s",
		carried(assigned.Bundle, "no install"), assigned.Generation, assigned.Name, assigned.Wave, assigned.Progress)
}
