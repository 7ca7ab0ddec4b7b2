package campaign

import (
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Grant applies an approval or a retry. Like any delayed work it must carry
// the desired intent's id. by names who gave it.
func (r *Record) Grant(grant statement.Grant, by string) reason.Entry {
	id := IntentID{Domain: grant.Domain, Generation: grant.Generation, Digest: grant.Digest}
	switch {
	case r.Reconciling():
		return id.entry(reason.Deferred, r.reconcilingReason("the grant for generation %d cannot be placed", grant.Generation))
	case grant.Generation < r.Mark():
		return id.entry(reason.Superseded, reason.BelowMark.Because(
			"the %s grant for generation %d is superseded: this device has accepted generation %d", grant.Grant, grant.Generation, r.Mark()))
	case !r.IsDesired(id) || r.Desired.Action != statement.Install:
		return id.entry(reason.Rejected, reason.NotApplicable.Because(
			"the %s grant is for generation %d with digest %s, which is not an install that this device has accepted", grant.Grant, grant.Generation, grant.Digest.Short()))
	case grant.Grant == statement.Approve:
		return id.entry(r.approve(by))
	}
	if decision, why := r.grantData(grant, by); why != nil {
		return id.entry(decision, why)
	}
	return id.entry(r.allowRetry(grant.AfterAttempt, by))
}

func (r *Record) approve(by string) (reason.Decision, *reason.Reason) {
	if r.Desired.Approved {
		return reason.Duplicate, reason.AlreadyAccepted.Because("generation %d is already approved", r.Mark())
	}
	r.Desired.Approved, r.Hold = true, nil
	return reason.Accepted, reason.Approved.Because("generation %d is approved by %s", r.Mark(), by)
}

func (r *Record) allowRetry(after statement.AttemptID, by string) (reason.Decision, *reason.Reason) {
	refuse := reason.NotApplicable.Because
	switch latest := r.Latest(); {
	case after != "" && after == r.Desired.RetryAfter:
		return reason.Duplicate, reason.AlreadyAccepted.Because("a retry after attempt %s was already granted; %s", after, r.describeProgress())
	case latest == nil:
		return reason.Rejected, refuse("generation %d has no attempt to retry", r.Mark())
	case after != latest.ID:
		return reason.Rejected, refuse("the retry was granted after attempt %s, and the last attempt is %s", after, latest.ID)
	case !latest.State.Ended():
		return reason.Rejected, refuse("attempt %s is %s, and only one that has ended can be retried", latest.ID, latest.State)
	case latest.State.Succeeded() && !r.Drifted():
		return reason.Rejected, refuse("attempt %s is %s, so there is nothing to retry", latest.ID, latest.State)
	}
	r.Desired.RetryAfter, r.Hold = after, nil
	return reason.Accepted, reason.RetryGranted.Because("generation %d may make one more attempt after %s, granted by %s", r.Mark(), after, by)
}

// AttemptsLeft is how many more attempts the desired intent may start without
// a new grant, should those before them fail.
func (r *Record) AttemptsLeft() int {
	if r.Desired == nil || r.Desired.Action != statement.Install {
		return 0
	}
	left := max(r.Desired.Policy.Budget()-r.Desired.AttemptsUsed, 0)
	switch latest := r.Latest(); {
	case latest == nil:
		return left
	case latest.ID == r.Desired.RetryAfter || latest.givenBack():
		return max(left, 1)
	case latest.State == protocol.Dispatched || latest.State == protocol.Unknown || latest.brokeOff():
		return left
	}
	return 0
}

// MayDispatch reports whether the desired intent can still lead to a dispatch.
func (r *Record) MayDispatch() bool { return r.AttemptsLeft() > 0 }
