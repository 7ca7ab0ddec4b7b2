package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"pawl/internal/device/agent/contact"
	"pawl/internal/device/agent/uplink"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

// fleetView is the link to the fleet. Its fingerprint lets an operator match the device to its claim in the queue.
type fleetView struct {
	URL         string    `json:"url"`
	Fingerprint string    `json:"fingerprint,omitempty"`
	LastContact time.Time `json:"last_contact,omitzero"`
	// Error is why the last check-in failed, with its code and the next step.
	Error     string      `json:"error,omitempty"`
	ErrorCode reason.Code `json:"error_code,omitempty"`
	ErrorNext string      `json:"error_next,omitempty"`
}

// readFleet is zero on a device without a fleet.
func (e *environment) readFleet(ctx context.Context) fleetView {
	if !e.Config.Fleet.Enabled() {
		return fleetView{}
	}
	return e.describeFleet(contact.Read(ctx, e.Config.StateDir))
}

func (e *environment) describeFleet(link uplink.Contact) fleetView {
	fleet := e.Config.Fleet
	view := fleetView{URL: reason.Redact(fleet.URL), Fingerprint: uplink.Fingerprint(fleet, durable.OS{}, e.Config.StateDir), LastContact: link.Last}
	if failure := link.Failure; failure != nil {
		view.Error, view.ErrorCode, view.ErrorNext = failure.Text, failure.Code, failure.Next
	}
	return view
}

func (v fleetView) rows() [][]string {
	if v.URL == "" {
		return nil
	}
	last := "no contact is known"
	if !v.LastContact.IsZero() {
		last = "last contact " + v.LastContact.Format(time.RFC3339)
	}
	rows := [][]string{{"Fleet", fmt.Sprintf("%s, with fingerprint %s", v.URL, cmp.Or(v.Fingerprint, "(none yet)"))}, {"", last}}
	if v.Error != "" {
		rows = append(rows, []string{"", "failing: " + v.Error})
	}
	if v.ErrorNext != "" {
		rows = append(rows, []string{"", "next: " + v.ErrorNext})
	}
	return rows
}
