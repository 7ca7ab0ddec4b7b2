package rollout

import (
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
)

// maxRuns bounds the releases that are remembered of a device.
const maxRuns = 32

// Run is a release on a device, with how it came there.
type Run struct {
	// Bundle is empty for a release from the factory, or one installed by hand.
	Bundle  digest.SHA256 `json:"bundle,omitempty"`
	Version string        `json:"version,omitempty"`
	// Cause is zero unless an assignment brought it, and Transition is that assignment's.
	Cause      ID     `json:"cause,omitzero"`
	Transition string `json:"transition,omitempty"`
	// Satisfied means that it ran already, and nothing was installed for Cause.
	Satisfied bool `json:"satisfied,omitzero"`
}

// Runs is what a device runs and has run. The fleet keeps it, since a device can lose its own records.
type Runs struct {
	Running Run `json:"running,omitzero"`
	// Ran are those that passed their check, oldest first.
	Ran []Run `json:"ran,omitempty"`
}

// NoteRuns brings Runs up to date with the device's report. last is the one before, or nil.
func (d *Device) NoteRuns(last *protocol.Report) {
	status, before := d.Status(), (&LastReport{Report: last}).Status()
	if len(d.Ran) == 0 {
		d.noteSpareSlot(status)
	}
	for _, attempt := range status.Attempts {
		known := slices.ContainsFunc(before.Attempts, func(old protocol.Attempt) bool { return old.ID == attempt.ID && old.State.Succeeded() })
		if attempt.State.Succeeded() && !known {
			d.AddRun(d.runOf(attempt))
		}
	}
	switch booted, version := bootedAttempt(status), status.Observed.Version; {
	case booted != nil:
		d.Running = d.runOf(*booted)
	case version != "":
		d.Running = d.lastRun(Run{Version: version}, func(run Run) bool { return run.Version == version })
		if d.isHealthy() {
			d.AddRun(d.Running)
		}
	case d.observed() && status.Observed.Health != protocol.HealthRescue:
		d.Running = Run{}
	}
}

// noteSpareSlot learns of a release that the device ran before the fleet first heard of it.
func (d *Device) noteSpareSlot(status protocol.Status) {
	for _, spare := range status.Observed.Slots {
		attempted := slices.ContainsFunc(status.Attempts, func(a protocol.Attempt) bool { return a.Version == spare.Version })
		if spare.Bootname != "" && spare.Name != status.Observed.Booted && spare.Version != "" && spare.Good && !attempted {
			d.AddRun(Run{Version: spare.Version})
		}
	}
}

// AddRun makes a release the newest that the device has run.
func (r *Runs) AddRun(run Run) {
	r.Ran = append(slices.DeleteFunc(slices.Clone(r.Ran), func(old Run) bool { return old == run }), run)
	r.Ran = r.Ran[max(len(r.Ran)-maxRuns, 0):]
}

func (r *Runs) lastRun(otherwise Run, pick func(Run) bool) Run {
	for _, run := range slices.Backward(r.Ran) {
		if pick(run) {
			return run
		}
	}
	return otherwise
}

func (d *Device) runOf(attempt protocol.Attempt) Run {
	run := Run{Bundle: attempt.Bundle, Version: attempt.Version}
	a := d.AssignmentWith(attempt.Digest)
	if a == nil {
		return d.lastRun(run, func(old Run) bool { return old.Bundle == attempt.Bundle })
	}
	run.Cause, run.Transition, run.Satisfied = a.Cause, a.Intent().Transition, attempt.State == protocol.Satisfied
	return run
}

// bootedAttempt returns the attempt whose bundle runs, or nil.
func bootedAttempt(status protocol.Status) *protocol.Attempt {
	observed := status.Observed
	for _, attempt := range slices.Backward(status.Attempts) {
		mayHaveBooted := attempt.State == protocol.Written || attempt.State == protocol.Unhealthy
		unconfirmed := mayHaveBooted && hasBooted(attempt, observed)
		if !unconfirmed && !attempt.State.Succeeded() {
			continue
		}
		otherVersion := attempt.Version != "" && observed.Version != "" && attempt.Version != observed.Version
		if drifted := !unconfirmed && observed.Drift; drifted || otherVersion {
			return nil
		}
		return &attempt
	}
	return nil
}

// runs reports whether the device's booted attempt names the bundle or, lacking one, whether version and board match.
func (f *FleetState) runs(d *Device, sum digest.SHA256) bool {
	if d.Running.Bundle != "" && (d.Running.Bundle == sum || !d.Running.isSlotOnly()) {
		return d.Running.Bundle == sum
	}
	bundle := f.Bundles[sum]
	return bundle.Version != "" && bundle.Version == d.Running.Version && bundle.fits(d.Compatible())
}

// runsOther reports whether the device is known to run something else.
func (f *FleetState) runsOther(d *Device, sum digest.SHA256) bool {
	canTell := sum != "" && d.Running.Bundle != "" || d.Running.Version != "" && f.Bundles[sum].Version != ""
	return canTell && !f.runs(d, sum)
}

// floor is the oldest campaign that the device may follow: the one whose release it runs.
// A recall's way back takes it to where it stood when it last ran that bundle.
func (f *FleetState) floor(d *Device) ID {
	run := d.Running
	if c := f.Campaign(run.Cause); c != nil && c.Kind == KindRecall {
		run = d.lastRun(Run{}, func(old Run) bool {
			same := old.Bundle == run.Bundle || run.isSlotOnly() && old.Version == run.Version
			return same && old.Cause != 0 && f.Campaign(old.Cause).Kind == KindInstall
		})
	}
	return max(run.Cause, d.RestoreFloor+1)
}

// pastTransition is the transition of a stepping stone or a way back. A new one would repeat effects that nobody
// has asked for again. So it is the one under which this device last ran the bundle, or else the last campaign's.
func (f *FleetState) pastTransition(d *Device, bundle digest.SHA256) (transition string) {
	ranIt := func(run Run) bool {
		return run.Cause != 0 && (run.Bundle == bundle || slotOnly(run.Version).SHA256 == bundle)
	}
	if run := d.lastRun(Run{}, ranIt); run.Cause != 0 {
		return run.Transition
	}
	for _, c := range slices.Backward(f.Campaigns) {
		switch {
		case !c.owns(bundle) || c.Spec.Transition == "" || c.isGated() || !c.reaches(d):
		case c.selector.Matches(d):
			return c.Spec.Transition
		case transition == "":
			transition = c.Spec.Transition
		}
	}
	return transition
}
