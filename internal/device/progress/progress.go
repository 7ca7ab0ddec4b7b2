// Package progress says how far a device's update has come, for pawl status and
// for the product's application alike. It does no I/O.
package progress

import (
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Phase is where an update stands. Why it does not go on is the status's hold.
type Phase string

// The phases, of which an update that goes well passes those from Pending to Updated.
const (
	// Idle means that no install is desired.
	Idle Phase = "idle"
	// Pending means that no byte of the bundle is on the device. A stream stays here until it is installed.
	Pending        Phase = "pending"
	Downloading    Phase = "downloading"
	Downloaded     Phase = "downloaded"
	Installing     Phase = "installing"
	AwaitingReboot Phase = "awaiting-reboot"
	// Checking means that the new slot runs and is not confirmed yet.
	Checking Phase = "checking"
	Updated  Phase = "updated"

	// Withdrawing means that a slot is being written, or is written, for a bundle that is no longer desired.
	Withdrawing Phase = "withdrawing"
	FallingBack Phase = "falling-back"
	// Failed means that the device starts no further attempt by itself.
	Failed Phase = "failed"
	// Unknown means that the state, or the outcome of an attempt, is not known.
	Unknown Phase = "unknown"
)

// Progress is how far the desired bundle has come.
type Progress struct {
	Phase Phase
	// Version is that of the bundle, if the records tell it.
	Version string
	// Bytes of the bundle's TotalBytes are on the device. From the install on, all count as there.
	Bytes, TotalBytes int64
}

// Of judges a status. cachedBytes is how much of the desired bundle the cache has.
func Of(status protocol.Status, cachedBytes int64) Progress {
	p := Progress{Phase: phase(&status, cachedBytes)}
	desired := status.Desired
	if desired == nil || desired.Action != statement.Install {
		return p
	}
	p.Version, p.TotalBytes, p.Bytes = desired.Version, desired.Artifact.Size, min(cachedBytes, desired.Artifact.Size)
	if last := status.LastAttempt(); last != nil && last.Bundle == desired.Artifact.SHA256 && last.Version != "" {
		p.Version = last.Version
	}
	if p.Phase == Installing || p.Phase == AwaitingReboot || p.Phase == Checking || p.Phase == Updated {
		p.Bytes = p.TotalBytes
	}
	return p
}

// DownloadPercent is 100 only when the last byte is there.
func (p Progress) DownloadPercent() int {
	return int(100 * p.Bytes / max(p.TotalBytes, 1))
}

// Fetching reports whether bytes may arrive, which changes no record.
func (p Phase) Fetching() bool { return p == Pending || p == Downloading || p == Downloaded }

// Writing reports whether RAUC may be writing a slot for the agent.
func Writing(status *protocol.Status) bool {
	last := status.LastAttempt()
	return last != nil && last.State == protocol.Dispatched
}

func phase(status *protocol.Status, cachedBytes int64) Phase {
	desired, last := status.Desired, status.LastAttempt()
	wanted := desired != nil && desired.Action == statement.Install
	// A handover gives an attempt another generation, so its bundle tells whose it is.
	lastIsWanted := wanted && last != nil && last.Bundle == desired.Artifact.SHA256
	switch {
	case status.HoldCode == reason.StateUnwritable:
		return Unknown // The records may be those of an earlier boot.
	case status.Observed.Health == protocol.HealthFallingBack:
		return FallingBack
	case status.Reconciling:
		return Unknown
	case last != nil && !last.State.Ended():
		return activePhase(last, lastIsWanted, &status.Observed)
	case !wanted:
		return Idle
	case desired.AttemptsLeft == 0 && lastIsWanted && last.State.Succeeded():
		return Updated
	case desired.AttemptsLeft == 0:
		return Failed
	case cachedBytes == 0:
		return Pending
	case cachedBytes < desired.Artifact.Size:
		return Downloading
	}
	return Downloaded
}

func activePhase(attempt *protocol.Attempt, wanted bool, observed *protocol.Observed) Phase {
	written := attempt.State == protocol.Written
	switch {
	case !written && attempt.State != protocol.Dispatched:
		return Unknown
	case written && observed.Booted == attempt.Slot:
		return Checking
	case !wanted:
		return Withdrawing
	case written:
		return AwaitingReboot
	}
	return Installing
}
