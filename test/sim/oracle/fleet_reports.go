package oracle

import (
	"slices"
	"time"
)

// Report is what a device has told the fleet.
type Report struct {
	Version string
	// Passed and Failed are what the running slot's health check has found, if anything.
	Passed, Failed  bool
	Drift, Holdable bool
	SlotVersions    []string
	Attempts        []ReportedAttempt
	// Desired is the digest of the intent that it has accepted, and Proof that of the one which it can show.
	Desired, Proof string
	// MayDispatch is whether that intent has attempts left.
	MayDispatch bool
	// Behind means that it must first be reconciled, or follow a handover.
	Behind bool
}

// ReportedAttempt is one of a report's attempts, oldest first.
type ReportedAttempt struct {
	// Intent is a digest.
	Intent string
	// FellBack leaves out those that the release is not blamed for.
	Active, Confirmed, Satisfied, FellBack, InBootedSlot bool
}

// fleetDevice is what the fleet has been told of a device.
type fleetDevice struct {
	id, board, site string
	Report
	heardAt time.Duration
	// runsFor is the campaign whose intent has brought what it runs, if its last report shows one.
	runsFor int
	// installed is whether that took an install.
	installed bool
	// seen are the versions that it has had, and passed those that were healthy.
	seen, passed []string
	// ran are the intents that have succeeded on it, oldest first.
	ran []string
	// past is the last campaign of a restored database, if the device has shown an intent of a lost one.
	past int
}

func (d *fleetDevice) running() Bundle { return Bundle{d.Version, d.board} }

// Built notes a device, which the fleet need not know of.
func (f *Fleet) Built(device, board string) {
	f.devices[device] = &fleetDevice{id: device, board: board}
}

// Heard notes a report that the fleet has taken.
func (f *Fleet) Heard(device string, report Report) {
	d := f.devices[device]
	d.Report, d.heardAt, d.runsFor = report, f.now(), 0
	for _, version := range append(report.SlotVersions, report.Version) {
		d.seen = with(d.seen, version)
	}
	if report.Passed {
		d.passed = with(d.passed, report.Version)
	}
	f.noteSelected(d)
	f.noteProof(d)
	for _, a := range report.Attempts {
		f.noteAttempt(d, a)
	}
	for _, c := range f.campaigns {
		f.noteHealth(c, d)
	}
}

func (f *Fleet) noteAttempt(d *fleetDevice, a ReportedAttempt) {
	intent, succeeded := f.signed[a.Intent], a.Confirmed || a.Satisfied
	if succeeded || a.InBootedSlot {
		d.runsFor = 0
	}
	if succeeded {
		f.noteSuccess(d, intent.Bundle)
	}
	if !f.gave[a.Intent] {
		return
	}
	if p := f.place(f.numbered(intent.cause), d); a.FellBack {
		p.fellBackFrom = with(p.fellBackFrom, intent.Bundle)
	}
	if succeeded {
		d.ran = append(slices.DeleteFunc(slices.Clone(d.ran), func(old string) bool { return old == a.Intent }), a.Intent)
	}
	if succeeded && intent.Version == d.Version && !d.Drift {
		d.runsFor, d.installed = intent.cause, a.Confirmed
	}
}

// attempting returns the intent of the attempt that the device has said is under way.
func (f *Fleet) attempting(d *fleetDevice) (intent signedIntent, active bool) {
	if n := len(d.Attempts); n > 0 && d.Attempts[n-1].Active {
		return f.signed[d.Attempts[n-1].Intent], true
	}
	return intent, false
}

func (f *Fleet) hasAttempted(d *fleetDevice, c *campaign) bool {
	return slices.ContainsFunc(d.Attempts, func(a ReportedAttempt) bool { return f.signed[a.Intent].cause == c.serial })
}
