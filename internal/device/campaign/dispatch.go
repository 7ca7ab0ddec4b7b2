package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	backoffFactor = 3
	maxBackoff    = time.Hour
)

// WantsBundle reports whether the desired bundle is worth fetching.
func (r *Record) WantsBundle(now clock.Instant, s Settings) bool {
	if !r.MayDispatch() || r.Reconciling() || r.Held() || r.Desired.plansReuse() || r.Desired.lacksBundle() {
		return false
	}
	return r.Desired.ConflictingDigest == "" && r.Desired.Unreadable == nil && !r.Desired.expired(now) && !r.needsNoInstall(r.knownManifest(), s)
}

func (d *Desired) expired(now clock.Instant) bool {
	return now.Trusted && !d.Policy.NotAfter.IsZero() && now.Wall.After(d.Policy.NotAfter)
}

// nextForDesired takes the desired intent to its dispatch. The order of the
// checks is the order in which an operator would want to hear of them.
func (r *Record) nextForDesired(f Facts, s Settings) Step {
	d, active := r.Desired, r.Active()
	switch {
	case d == nil || r.BlockingHold() != nil:
		return Step{}
	case active != nil && active.Superseded:
		return Step{Hold: r.activeAttemptHold(active)}
	case active != nil || d.Action != statement.Install:
		return Step{}
	case !r.MayDispatch():
		return Step{Hold: r.exhaustedHold(f)}
	case d.Unreadable != nil:
		return Step{Hold: reason.IntentTooNew.Because("this Pawl cannot read generation %d: %v", d.Generation, d.Unreadable)}
	case d.expired(f.Now):
		return Step{Hold: reason.WindowExpired.Because("generation %d expired at %s (not_after)", d.Generation, d.Policy.NotAfter.Format(time.RFC3339)), Wait: maxBackoff}
	case r.Held():
		return r.heldStep(f)
	case s.RequireHeardIntent && d.HeardIn != f.Now.Boot:
		return Step{Hold: reason.NotHeard.Because("generation %d has not been heard from the fleet in this boot", d.Generation).
			Then("let the device check in (pawl log shows why it cannot), or submit the intent again")}

	case r.needsNoInstall(r.knownManifest(), s):
		return r.nextForRunningBundle(f)
	case d.plansReuse():
		return r.nextForReuse(f, s)
	case d.lacksBundle():
		return Step{Hold: reason.NoSlotToReuse.Because("%s, and generation %d has no bundle of version %q to install", d.NotReused, d.Generation, d.Policy.SlotVersion)}
	case f.Bundle.Intent != d.IntentID || !f.Bundle.Ready:
		return Step{Hold: f.Bundle.Problem, Wait: f.Bundle.Retry}
	case !f.Bundle.Inspected && r.Observed.Boot.Health == protocol.HealthChecking:
		// RAUC answers nobody while it inspects, so it could not be told that the slot is good.
		return Step{Hold: r.awaitingHealthHold()}
	case !f.Bundle.Inspected:
		return Step{Do: Inspect, Intent: d.IntentID}
	case f.Bundle.Manifest != nil && len(f.Bundle.Manifest.Images) == 0 && f.Bundle.Manifest.Artifacts > 0:
		return Step{Hold: reason.BundleUnsupported.Because("the bundle of generation %d has only artifacts, and Pawl installs slot images", d.Generation)}

	case r.needsNoInstall(f.Bundle.Manifest, s):
		return r.nextForRunningBundle(f)
	case !r.mayOverwriteSpare():
		return Step{Hold: r.awaitingHealthHold()}
	}
	if gate, closed := r.closedGate(f, s); closed {
		return gate
	}
	if step, waits := r.awaitStream(f, s); waits {
		return step
	}
	if step, waits := r.awaitProduct(InstallGate, d.IntentID, f, s); waits {
		return step
	}
	// The link may have gone down during the wait. Finding that out here costs no attempt.
	if f.Bundle.Streamed && f.Bundle.IdleSinceInspect {
		return Step{Do: Inspect, Intent: d.IntentID}
	}
	return r.lastStepsBefore(Step{Do: Dispatch, Intent: d.IntentID}, f, s)
}

// lastStepsBefore returns the step that begins an attempt, once the running slot is one to return to and the fleet has had its word.
func (r *Record) lastStepsBefore(begin Step, f Facts, s Settings) Step {
	if step, waits := r.awaitBootable(f, s); waits {
		return step
	}
	if f.Link.HasFleet && !f.CheckedIn.ranFor(begin.Intent, f.Now) {
		return Step{Do: CheckInBeforeDispatch, Intent: begin.Intent}
	}
	return begin
}

func (r *Record) awaitingHealthHold() *reason.Reason {
	return reason.AwaitingHealth.Because("generation %d waits until slot %s is confirmed", r.Mark(), r.Observed.Boot.Slot)
}

// exhaustedHold is the hold of an intent that starts no more attempts by itself.
func (r *Record) exhaustedHold(f Facts) *reason.Reason {
	switch latest := r.Latest(); {
	case latest == nil:
		return nil
	case !latest.State.Succeeded():
		return cmp.Or(f.EffectHold, r.strandedReason(), reason.BudgetSpent.Because("generation %d is not tried again without a grant; its last attempt is %s: %s", r.Mark(), latest.State, latest.Why.Text))
	case r.Drifted():
		return r.driftReason()
	}
	return nil
}

// closedGate returns the first rule of policy that keeps a ready bundle waiting.
func (r *Record) closedGate(f Facts, s Settings) (gate Step, closed bool) {
	d, policy := r.Desired, r.Desired.Policy
	switch wait := r.backoff(f.Now, s); {
	case len(policy.FromVersions) > 0 && !slices.Contains(policy.FromVersions, r.Observed.Version):
		gate.Hold = reason.WrongVersion.Because("generation %d installs only over versions %q (from_versions), and this device runs %q", d.Generation, policy.FromVersions, r.Observed.Version)
		if r.Observed.Version == "" {
			gate.Hold = gate.Hold.Then("RAUC has no record of the running slot: set image_version in the config")
		}
	case r.awaitLinkForRetry(f, s) != nil:
		gate.Hold = r.awaitLinkForRetry(f, s)
	case r.awaitRegularSystem() != nil:
		gate.Hold = r.awaitRegularSystem()
	case f.EffectHold != nil:
		gate.Hold = f.EffectHold
	case wait > 0:
		gate = Step{Hold: reason.AwaitingBackoff.Because("generation %d is retried after attempt %s and a back-off; attempts left: %d", d.Generation, r.Latest().ID, r.AttemptsLeft()), Wait: wait}
	default:
		if gate, closed = d.closedGate(f.Now); closed {
			return gate, true
		}
		if manifest := f.Bundle.Manifest; manifest != nil && manifest.Artifacts > 0 {
			if gate, closed = closedArtifactWindow(f.Now, s); closed {
				return gate, true
			}
		}
		return closedWindow(s.InstallWindows, f.Now, reason.AwaitingWindow, "install")
	}
	return gate, true
}

// closedGate returns the wait for the intent's approval or its time, if there is one.
func (d *Desired) closedGate(now clock.Instant) (gate Step, closed bool) {
	policy := d.Policy
	needsClock := !policy.NotBefore.IsZero() || !policy.NotAfter.IsZero()
	switch {
	case policy.Approval && !d.Approved:
		gate.Hold = reason.AwaitingApproval.Because("generation %d waits for approval", d.Generation)
	case needsClock && !now.Trusted:
		gate = untrustedClock(fmt.Sprintf("the time window of generation %d", d.Generation))
	case now.Wall.Before(policy.NotBefore):
		gate.Hold = reason.AwaitingWindow.Because("generation %d waits until %s (not_before)", d.Generation, policy.NotBefore.Format(time.RFC3339))
		gate.Wait = min(policy.NotBefore.Sub(now.Wall), wallRecheck)
	default:
		return Step{}, false
	}
	return gate, true
}

// backoff is how much longer a retry must wait. A grant skips the wait, and so
// does a reboot: a device that is never on for long would otherwise never retry.
func (r *Record) backoff(now clock.Instant, s Settings) time.Duration {
	latest := r.Latest()
	if latest == nil || latest.NeverOpened || latest.ID == r.Desired.RetryAfter || latest.Since.Boot != now.Boot {
		return 0
	}
	delay := s.RetryBackoff
	for range len(r.AttemptsOfDesired()) - 1 {
		delay = min(delay*backoffFactor, max(maxBackoff, s.RetryBackoff))
	}
	return delay - now.AtLeastSince(latest.Since)
}

// AttemptsOfDesired lists the ids of the desired intent's attempts.
func (r *Record) AttemptsOfDesired() []statement.AttemptID {
	var ids []statement.AttemptID
	for _, attempt := range r.Attempts {
		if r.countsForDesired(&attempt) {
			ids = append(ids, attempt.ID)
		}
	}
	return ids
}
