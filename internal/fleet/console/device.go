package console

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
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
	// LogNote says why the device's own log may lack output.
	LogNote string
	// History has its latest installs.
	History  fleet.Page[fleet.Install]
	Controls []control
}

func (d deviceView) Title() string { return string(d.ID) }

// Retired reports whether the device is out of service.
func (d deviceView) Retired() bool { return d.Condition == rollout.ConditionRetired }

// UpToDate reports whether the device has done all that is asked of it.
func (d deviceView) UpToDate() bool {
	return d.Why.Code == reason.NoCampaign || d.Why.Code == reason.CampaignEnded
}

// Standing is the device's word in the heading. One that is out of touch is not called steady.
func (d deviceView) Standing() string {
	atEase := d.Condition == rollout.ConditionSteady || d.Condition == rollout.ConditionUpdating || d.Condition == rollout.ConditionHeld
	if atEase && !d.Online {
		return "offline"
	}
	return string(d.Condition)
}

// Tone is that of its first sentence. Green is for a device that is in touch and needs nothing.
func (d deviceView) Tone() tone {
	if d.Standing() != string(rollout.ConditionSteady) {
		return toneOf(d.Standing())
	}
	switch d.Why.Code {
	case reason.AwaitingWave, reason.AwaitingCheckIn, reason.DeviceUpdating:
		return busy
	case reason.NoCampaign, reason.CampaignEnded:
		if d.Why.Next == rollout.NothingNeeded {
			return good
		}
		return quiet
	default:
		return waiting
	}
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
	if shown.History, err = v.fleet.History.List(v.ctx, v.by, fleet.HistoryQuery{Device: device.ID, Paging: fleet.Paging{Limit: overviewItems}}); err != nil {
		return nil, err
	}
	if v.query.Has("log") && !device.UsesHawkbit() {
		log, err := v.fleet.Devices.Log(v.ctx, v.by, device.ID, v.paging())
		shown.Timeline, shown.LogNote = fleet.Page[fleet.Event]{Items: log.Items, Next: log.Next}, log.Note
		return shown, err
	}
	shown.Timeline, err = v.fleet.Devices.Timeline(v.ctx, v.by, device.ID, v.paging())
	return shown, err
}

// deviceControls are the buttons that fit the device's state and the operator's role. Each posts what the page shows.
func deviceControls(device fleet.DeviceDetail, by fleet.Operator, maySteer bool) (controls []control) {
	revoked, retired := device.Condition == rollout.ConditionRevoked, device.Condition == rollout.ConditionRetired
	for _, assigned := range []*fleet.Assignment{device.Desired, device.Upcoming} {
		if assigned != nil && !assigned.OutOfReach && maySteer && !revoked && !retired {
			controls = append(controls, memberControls(device, assigned)...)
		}
	}
	if by.May(fleet.Operate) && retired {
		controls = append(controls, control{Do: "unretire", Label: "Bring back", Warning: unretireWarning})
	} else if by.May(fleet.Operate) {
		controls = append(controls, control{Do: "retire", Label: "Retire", Danger: true, Warning: retireWarning})
	}
	warning := "The fleet refuses this device's check-ins and downloads until an admin admits a new credential from the queue."
	if device.UsesHawkbit() && device.Fingerprint == "" {
		warning = "The fleet refuses this device's polls and downloads, with any token or certificate, until an admin adopts a new target token for it."
	}
	if hasCredential := device.Fingerprint != "" || device.UsesHawkbit(); by.May(fleet.Admin) && hasCredential && !revoked {
		controls = append(controls, control{Do: "revoke", Subject: device.Fingerprint, Label: "Revoke credential", Danger: true, Warning: warning})
	}
	return controls
}

func memberControls(device fleet.DeviceDetail, assigned *fleet.Assignment) (controls []control) {
	status, seen := cmp.Or(device.Status, new(protocol.Status)), shownOf(assigned.State, assigned.Stops)
	if n := len(status.Attempts); n > 0 {
		seen["attempt"] = string(status.Attempts[n-1].ID)
	}
	offer := func(fits bool, button control) {
		if fits && !assigned.State.Ended() && !assigned.TakenOut && assigned.Progress != rollout.Dropped {
			button.Subject, button.Seen = fmt.Sprint(assigned.Campaign), seen
			controls = append(controls, button)
		}
	}
	offer(assigned == device.Desired && device.Why.Code == reason.AwaitingApproval, control{Do: "approve", Label: "Approve", Primary: true})
	offer(assigned == device.Desired && rollout.IsDataLimit(device.Why.Code), control{Do: "waive", Label: "Waive data budget",
		Warning: "The device fetches this campaign's bundle, whatever that costs on its data plan. This cannot be taken back."})
	offer(assigned.Retryable, control{Do: "retry", Label: "Retry", Primary: true})
	begun := "one that it has written and not booted is withdrawn"
	if device.UsesHawkbit() {
		begun = "one whose bundle its client has in full may still go through"
	}
	offer(assigned.Progress != rollout.Succeeded, control{Do: "cancel", Label: "Take out of " + reason.Clip(assigned.Name, 40), Danger: true,
		Warning: "The device starts no other install of this campaign, and " + begun + ". The other devices go on. This cannot be undone."})
	return controls
}

func deviceActions() map[string]action {
	only := func(v *visit) fleet.Subset {
		return fleet.Subset{Devices: []statement.DeviceID{v.deviceID()}, Seen: v.seen(), Attempt: statement.AttemptID(v.field("attempt"))}
	}
	return map[string]action{
		"approve": func(v *visit) (outcome, error) {
			approved, err := v.fleet.Campaigns.Approve(v.ctx, v.by, v.field("subject"), only(v))
			return said("You approved the campaign for %s.", v.deviceID()), refusedIf(approved.Unchanged, err)
		},
		"retry": func(v *visit) (outcome, error) {
			retried, err := v.fleet.Campaigns.Retry(v.ctx, v.by, v.field("subject"), only(v))
			return said("You granted %s one more attempt.", v.deviceID()), refusedIf(retried.Unchanged, err)
		},
		"waive": func(v *visit) (outcome, error) {
			waived, err := v.fleet.Campaigns.WaiveBudget(v.ctx, v.by, v.field("subject"), only(v))
			return said("You waived the data budget of %s.", v.deviceID()), refusedIf(waived.Unchanged, err)
		},
		"cancel": func(v *visit) (outcome, error) {
			campaign, err := v.fleet.Campaigns.Cancel(v.ctx, v.by, v.field("subject"), only(v))
			return said("You took %s out of %s, which goes on without it.", v.deviceID(), campaign.Name), err
		},
		"revoke": func(v *visit) (outcome, error) {
			_, err := v.fleet.Devices.Revoke(v.ctx, v.by, v.deviceID(), fleet.RevokeRequest{Fingerprint: new(v.field("subject"))})
			return said("You revoked the credential of %s.", v.deviceID()), err
		},
		"retire": func(v *visit) (outcome, error) {
			return said("You retired %s.", v.deviceID()), v.setRetired(true, "was already retired")
		},
		"unretire": func(v *visit) (outcome, error) {
			return said("You brought %s back into service.", v.deviceID()), v.setRetired(false, "is already back in service")
		},
		"label": labelDevice,
	}
}

func (v *visit) setRetired(retired bool, ifUnchanged string) error {
	done, err := v.fleet.Devices.Change(v.ctx, v.by, fleet.DeviceChange{Devices: []statement.DeviceID{v.deviceID()}, Retired: &retired})
	if err == nil && done.Changed == 0 {
		return reason.Stale.Because("device %s %s", v.deviceID(), ifUnchanged)
	}
	return err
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
	stamp, err := v.fleet.Devices.Stamp(v.ctx, v.by)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	add := func(name, line string) error {
		file, err := archive.Create(name)
		if err == nil {
			_, err = io.WriteString(file, line+"\n")
		}
		return err
	}
	for _, delivery := range statements.Deliveries {
		if err := add(fleet.StatementFile(delivery), delivery.Statement); err != nil {
			return err
		}
	}
	if err := errors.Join(add(protocol.StampFile, stamp.Text), archive.Close()); err != nil {
		return err
	}
	v.offer("statements.zip", "application/zip", packed.Bytes())
	return nil
}
