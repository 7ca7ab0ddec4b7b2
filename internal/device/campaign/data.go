package campaign

import (
	"fmt"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// DataGrants are what operators have allowed the desired intent's bundle to cost.
type DataGrants struct {
	// Stopped is set while the device fetches nothing from the bundle's location, because it did so in vain.
	Stopped bool `json:"stopped,omitzero"`
	// Retries counts the stops that an operator has ended.
	Retries int `json:"retries,omitzero"`
	// BudgetWaived lifts the device's limits on data.
	BudgetWaived bool `json:"budget_waived,omitzero"`
}

// stopID names a stop in a retry, as an attempt's id would, so that a replay ends no later one.
func stopID(number int) statement.AttemptID {
	return statement.AttemptID(fmt.Sprint("download-", number))
}

// StoppedDownload is what a retry must name to start the download again, or empty if none has stopped.
func (r *Record) StoppedDownload() statement.AttemptID {
	if !r.MayDispatch() || !r.Desired.Data.Stopped {
		return ""
	}
	return stopID(r.Desired.Data.Retries + 1)
}

// LastRetry changes with each retry that is granted, of a download or an attempt. It is empty before the first.
func (d *Desired) LastRetry() string {
	if d.Data.Retries == 0 && d.RetryAfter == "" {
		return ""
	}
	return fmt.Sprintf("%s %d %s", d.Digest.Short(), d.Data.Retries, d.RetryAfter)
}

// grantData applies a retry or a waiver for the desired intent, if it is about data. Otherwise why is nil.
func (r *Record) grantData(grant statement.Grant, by string) (_ reason.Decision, why *reason.Reason) {
	data, after := &r.Desired.Data, grant.AfterAttempt
	switch {
	case grant.Grant == statement.WaiveBudget && data.BudgetWaived:
		return reason.Duplicate, reason.AlreadyAccepted.Because("the data budget is already waived for generation %d", r.Mark())
	case grant.Grant == statement.WaiveBudget:
		data.BudgetWaived, r.Hold = true, nil
		return reason.Accepted, reason.BudgetWaived.Because("generation %d may pass the device's limits on data, granted by %s", r.Mark(), by)
	case after == "":
	case after == r.StoppedDownload():
		data.Stopped, data.Retries, r.Hold = false, data.Retries+1, nil
		return reason.Accepted, reason.RetryGranted.Because("generation %d may fetch its bundle once more, granted by %s", r.Mark(), by)
	case after == stopID(data.Retries):
		return reason.Duplicate, reason.AlreadyAccepted.Because("a retry of %s was already granted", after)
	}
	return "", nil
}

// MustWrite reports whether the desired bundle, with this manifest, takes an install.
func (r *Record) MustWrite(manifest *slot.Manifest, s Settings) bool {
	return !r.needsNoInstall(manifest, s)
}
