package console

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

type deviceView struct {
	fleet.DeviceDetail
	Timeline fleet.Page[fleet.Event]
	// Attempts are the latest, newest first.
	Attempts []protocol.Attempt
	Controls []control
}

func (d deviceView) Title() string { return string(d.ID) }

// UpToDate reports whether the device has done all that is asked of it.
func (d deviceView) UpToDate() bool {
	return d.Why.Code == reason.NoCampaign || d.Why.Code == reason.CampaignEnded
}

// Accepted reports whether the device has the intent that the fleet wants it to have.
func (d deviceView) Accepted() bool {
	return d.Desired != nil && d.Status != nil && d.Status.Desired != nil && d.Status.Desired.Generation == d.Desired.Generation
}

func (v *visit) deviceID() statement.DeviceID { return statement.DeviceID(v.query.Get("id")) }

func loadDevice(v *visit) (view, error) {
	device, err := v.fleet.Devices.Get(v.ctx, v.by, v.deviceID())
	if err != nil {
		return nil, err
	}
	shown := deviceView{DeviceDetail: device, Controls: deviceControls(device, v.by, v.maySteer())}
	if device.Status != nil {
		attempts := device.Status.Attempts
		shown.Attempts = slices.Clone(attempts[max(len(attempts)-overviewItems, 0):])
		slices.Reverse(shown.Attempts)
	}
	shown.Timeline, err = v.fleet.Devices.Timeline(v.ctx, v.by, device.ID, v.paging())
	return shown, err
}

// deviceControls are the buttons that fit the device's state and the operator's
// role. Those about a campaign name it, so a page that is out of date cannot act on a newer one.
func deviceControls(device fleet.DeviceDetail, by fleet.Operator, maySteer bool) (controls []control) {
	for _, assigned := range []*fleet.Assignment{device.Desired, device.Upcoming} {
		if assigned == nil || !maySteer || assigned.State.Ended() || assigned.Progress == rollout.Dropped {
			continue
		}
		campaign := strconv.FormatInt(int64(assigned.Campaign), 10)
		if assigned == device.Desired && device.Status != nil && device.Status.HoldCode == reason.AwaitingApproval {
			controls = append(controls, control{Do: "approve", Subject: campaign, Label: "Approve", Primary: true})
		}
		if canRetry(*assigned, device.Condition) {
			controls = append(controls, control{Do: "retry", Subject: campaign, Label: "Retry", Primary: true})
		}
		if assigned.Progress != rollout.Succeeded {
			controls = append(controls, control{Do: "cancel", Subject: campaign, Label: "Take out of " + assigned.Name, Danger: true,
				Warning: "The device gets a tombstone and starts no install of this campaign. A slot that it has written and not booted is withdrawn. The other devices go on."})
		}
	}
	if by.May(fleet.Admin) && device.Fingerprint != "" && device.Condition != rollout.ConditionRevoked {
		controls = append(controls, control{Do: "revoke", Label: "Revoke credential", Danger: true,
			Warning: "The fleet refuses this device's check-ins and downloads until an admin admits a new credential from the queue."})
	}
	return controls
}

func deviceActions() map[string]action {
	only := func(v *visit) fleet.Subset { return fleet.Subset{Devices: []statement.DeviceID{v.deviceID()}} }
	return map[string]action{
		"approve": func(v *visit) (outcome, error) {
			affected, err := v.fleet.Campaigns.Approve(v.ctx, v.by, v.field("subject"), only(v))
			return reached("Approved", affected), err
		},
		"retry": func(v *visit) (outcome, error) {
			affected, err := v.fleet.Campaigns.Retry(v.ctx, v.by, v.field("subject"), only(v))
			return reached("Granted one more attempt to", affected), err
		},
		"cancel": func(v *visit) (outcome, error) {
			campaign, err := v.fleet.Campaigns.Cancel(v.ctx, v.by, v.field("subject"), only(v))
			return outcome{notice: fmt.Sprintf("Took the device out of %s.", campaign.Name)}, err
		},
		"revoke": func(v *visit) (outcome, error) {
			_, err := v.fleet.Devices.Revoke(v.ctx, v.by, v.deviceID())
			return outcome{notice: "Revoked the device's credential."}, err
		},
		"label": labelDevice,
	}
}

func reached(did string, affected fleet.Affected) outcome {
	return outcome{notice: did + " " + count(affected.Devices, "device") + "."}
}

// labelDevice changes only what was edited in the form, and so keeps what
// somebody else has done to the labels since it was shown.
func labelDevice(v *visit) (outcome, error) {
	typed := fields{Values: v.form}
	change := fleet.LabelChange{Set: typed.labels()}
	if typed.err != nil {
		return outcome{}, typed.err
	}
	for _, label := range v.form["shown"] {
		key, shown, _ := strings.Cut(label, "=")
		if value, kept := change.Set[key]; !kept {
			change.Remove = append(change.Remove, key)
		} else if value == shown {
			delete(change.Set, key)
		}
	}
	_, err := v.fleet.Devices.Label(v.ctx, v.by, v.deviceID(), change)
	return outcome{notice: "Saved the labels."}, err
}

// downloadStatements packs what the device would be told now, for a USB stick.
func downloadStatements(v *visit) error {
	statements, err := v.fleet.Devices.Statements(v.ctx, v.by, v.deviceID())
	if err != nil {
		return err
	}
	if len(statements.Deliveries) == 0 {
		device, err := v.fleet.Devices.Get(v.ctx, v.by, v.deviceID())
		if err != nil {
			return err
		}
		return reason.NotFound.Because("the fleet has nothing to tell device %s: %s", device.ID, device.WhyNoIntent())
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, delivery := range statements.Deliveries {
		file, err := archive.Create(fleet.StatementFile(delivery))
		if err != nil {
			return err
		}
		if _, err := io.WriteString(file, delivery.Statement+"\n"); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	v.offer("statements.zip", "application/zip", packed.Bytes())
	return nil
}

func canRetry(assigned fleet.Assignment, condition rollout.Condition) bool {
	drifted := assigned.Progress == rollout.Succeeded && condition == rollout.ConditionDrifted
	return assigned.Progress == rollout.Failed || drifted
}
