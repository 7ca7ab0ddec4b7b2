package rollout

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Assignment is one intent for one device. It is stored before it is first
// delivered or exported, and from then on the device has been given it.
type Assignment struct {
	Device statement.DeviceID
	// Number counts the device's assignments from 1.
	Number int
	// Cause is the campaign or the recall that it is for.
	Cause      ID
	Epoch      statement.Epoch
	Generation statement.Generation
	// Tombstone is the generation that takes it back, and the last one that it uses up.
	Tombstone statement.Generation
	// Bundle is empty if the assignment is itself a tombstone.
	Bundle digest.SHA256
	// Payload is what is signed. It never changes: the device would see a conflict.
	Payload string
	Digest  digest.SHA256
	// Version is what the device was known to run when it was made.
	Version string
	At      time.Time
	// Outcome is Succeeded or Failed once it has one, and Attempt what brought that about.
	Outcome Progress
	Attempt statement.AttemptID
}

// Intent decodes the payload.
func (a *Assignment) Intent() (intent statement.Intent) {
	_ = json.Unmarshal([]byte(a.Payload), &intent) // Payload made it.
	return intent
}

// Payload encodes a statement as statement.Encode does, without checking it
// again: all its parts were checked when they entered the database.
func Payload(said statement.Statement) []byte {
	payload, _ := json.Marshal(said) // Those checks include that this succeeds.
	return payload
}

// NewAssignment is the device's next assignment, with this payload. It does not add it.
func (d *Device) NewAssignment(cause ID, intent statement.Intent, payload []byte, now time.Time) Assignment {
	a := Assignment{
		Device: d.ID, Number: 1, Cause: cause, Epoch: intent.Epoch, Generation: intent.Generation, Tombstone: intent.Generation,
		Bundle: intent.Bundle().SHA256, Payload: string(payload), Digest: digest.Of(payload), Version: d.version(), At: now,
	}
	if last := d.lastAssignment(); last != nil {
		a.Number = last.Number + 1
	}
	if intent.Action == statement.Install {
		a.Tombstone++
	}
	return a
}

// newestAssignment returns the newest that is picked, or nil.
func (d *Device) newestAssignment(pick func(*Assignment) bool) *Assignment {
	for i := range slices.Backward(d.Assignments) {
		if pick(&d.Assignments[i]) {
			return &d.Assignments[i]
		}
	}
	return nil
}

func (d *Device) lastAssignment() *Assignment {
	return d.newestAssignment(func(*Assignment) bool { return true })
}

// AssignmentWith returns the one whose payload has this digest, or nil.
func (d *Device) AssignmentWith(sum digest.SHA256) *Assignment {
	return d.newestAssignment(func(a *Assignment) bool { return a.Digest == sum })
}

// lastInstallFor returns the last install that the device was given for a cause, or nil.
func (d *Device) lastInstallFor(cause ID) *Assignment {
	return d.newestAssignment(func(a *Assignment) bool { return a.Cause == cause && a.Bundle != "" })
}

// accepted returns the install that the device says is desired, or nil.
func (d *Device) accepted() *Assignment {
	if desired := d.desired(); desired.Action == statement.Install && !d.Report.Status.Reconciling {
		return d.AssignmentWith(desired.Digest)
	}
	return nil
}

// hasAccepted reports whether the device's desired intent is an install for this cause.
func (d *Device) hasAccepted(cause ID) bool {
	a := d.accepted()
	return a != nil && a.Cause == cause
}

// latestAttempt returns the device's last attempt for a cause with its assignment, or nils.
func (d *Device) latestAttempt(cause ID) (*protocol.Attempt, *Assignment) {
	attempts := d.attempts()
	for i := range slices.Backward(attempts) {
		if a := d.AssignmentWith(attempts[i].Digest); a != nil && a.Cause == cause {
			return &attempts[i], a
		}
	}
	return nil, nil
}

// attempting returns the assignment of the attempt under way, if that is for this cause.
func (d *Device) attempting(cause ID) *Assignment {
	if attempt, a := d.latestAttempt(cause); attempt != nil && !attempt.State.Ended() {
		return a
	}
	return nil
}

// mayYetAccept reports whether the device could still take an assignment, or has without saying so.
func (f *FleetState) mayYetAccept(d *Device, a *Assignment) bool {
	if d.Report != nil && a.Epoch == d.Report.Status.Epoch {
		return a.Generation > d.desired().Generation
	}
	return a.Epoch == f.Trust.Epoch
}

// mark is the device's in the current epoch. One that has yet to follow a handover will start from zero.
func (f *FleetState) mark(d *Device) statement.Generation {
	if !f.isCurrent(d) {
		return 0
	}
	return d.desired().Generation
}

// isCurrent takes a device that has never reported to follow the present trust file.
func (f *FleetState) isCurrent(d *Device) bool {
	return d.Report == nil || domainOf(d.Report.Status) == f.Trust.Domain
}

// usedUp is the highest generation that the device may have been given, or that is kept for a tombstone.
func (f *FleetState) usedUp(d *Device) statement.Generation {
	return max(f.Reserved, d.highestAssigned())
}

func (d *Device) highestAssigned() (highest statement.Generation) {
	for i := range d.Assignments {
		highest = max(highest, d.Assignments[i].Tombstone)
	}
	return highest
}
