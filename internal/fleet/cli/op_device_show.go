package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	desired := assignment(device.Desired)
	if device.IsOnlyWritten() {
		desired += " (only written, which the campaign counts)"
	}
	rows = append(rows, []string{"Desired", desired})
	if device.Upcoming != nil {
		rows = append(rows, []string{"Upcoming", assignment(device.Upcoming)})
	}
	active := none
	if attempt := device.Active; attempt != nil {
		active = fmt.Sprintf("attempt %s of generation %d is %s", attempt.ID, attempt.Generation, attempt.State)
	}
	rows = append(rows, []string{"Active", active})
	if device.Status != nil {
		rows = append(rows, []string{"Observed", observedText(device)})
	}
	op.Table(slices.Concat(rows, [][]string{
		{"Seen", utc(device.SeenAt) + ", " + link},
		{"Data", dataText(device.Device)},
		{"Labels", labelList(device.Labels)},
		{"Compatible", orNone(device.Compatible)},
	}, identityRows(device)))
	for _, item := range device.Queue {
		op.Linef("")
		printQuestion(op, item, device.UsesHawkbit())
	}
}

func observedText(device fleet.DeviceDetail) string {
	switch observed := device.Status.Observed; {
	case !device.UsesHawkbit():
		return fmt.Sprintf("%s in slot %s, %s", cmp.Or(observed.Version, "an unknown version"), orNone(observed.Booted), cmp.Or(string(observed.Health), "not checked"))
	case observed.Version == "":
		return "its attributes have no version"
	default:
		return observed.Version + ", by its attributes"
	}
}

func identityRows(device fleet.DeviceDetail) [][]string {
	client := device.Hawkbit
	if client == nil || !client.InUse {
		return [][]string{{"Fingerprint", orNone(device.Fingerprint)}}
	}
	rows := [][]string{{"Client", "hawkBit, with " + client.Credential()}, {"Attributes", labelList(client.Attributes)}}
	if client.Action != 0 {
		rows = append(rows, []string{"Open action", fmt.Sprint(client.Action)})
	}
	return rows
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
	noBundle := "no install"
	if assigned.SlotVersion != "" {
		noBundle = "the slot with " + assigned.SlotVersion
	}
	return fmt.Sprintf("%s, generation %d of campaign %s, wave %d: %s",
		carried(assigned.Bundle, noBundle), assigned.Generation, assigned.Name, assigned.Wave, assigned.Progress)
}
