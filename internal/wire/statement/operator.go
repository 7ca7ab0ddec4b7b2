package statement

import "pawl/internal/wire/digest"

// This file holds the statements that carry an operator's word to one device.
// Each names the exact situation that it answers, so a replay changes nothing.

// Permission is what a grant allows.
type Permission string

// The permissions.
const (
	Approve Permission = "approve"
	Retry   Permission = "retry"
	// WaiveBudget is only for a device that reports a limit on data. An older Pawl rejects it.
	WaiveBudget Permission = "waive-budget"
)

// Grant approves an intent, or allows it one more attempt.
type Grant struct {
	Domain
	Device     DeviceID      `json:"device"`
	Generation Generation    `json:"generation"`
	Digest     digest.SHA256 `json:"digest"`
	Grant      Permission    `json:"grant"`
	// AfterAttempt is the last attempt that the operator saw, for a retry.
	AfterAttempt AttemptID `json:"after_attempt,omitempty"`
}

// Kind implements Statement.
func (Grant) Kind() Kind { return KindGrant }

func (g Grant) validate(present fields) error {
	err := firstError(g.check(""), checkLabel("device", g.Device), checkGeneration(g.Generation, 1, present),
		require(g.Digest.Valid(), "digest must be 64 lower-case hex digits"))
	switch g.Grant {
	case Approve, WaiveBudget:
		return firstError(err, require(!present["/after_attempt"], "after_attempt is not allowed with grant %q", g.Grant))
	case Retry:
		return firstError(err, checkLabel("after_attempt", g.AfterAttempt))
	}
	return firstError(err, badField(`grant is %q: it must be "approve", "retry" or "waive-budget"`, g.Grant))
}

// Verdict is what an operator found out about an effect or an attempt.
type Verdict string

// The verdicts. For an attempt, done means that the bundle was written in full.
const (
	Done    Verdict = "done"
	NotDone Verdict = "not-done"
)

func (v Verdict) check() error {
	return require(v == Done || v == NotDone, `verdict is %q: it must be "done" or "not-done"`, v)
}

// maxExplanationBytes bounds the free text of a resolution or a redo.
const maxExplanationBytes = 1024

func checkExplanation(text string) error {
	return require(text != "" && len(text) <= maxExplanationBytes, "reason must have from 1 to %d bytes", maxExplanationBytes)
}

// Resolution is a verdict on an unknown attempt, or on one dispatch of an unresolved effect.
type Resolution struct {
	Domain
	Device  DeviceID `json:"device"`
	Verdict Verdict  `json:"verdict"`
	By      string   `json:"by"`
	Reason  string   `json:"reason"`

	Attempt AttemptID `json:"attempt,omitempty"`

	Ledger string `json:"ledger,omitempty"`
	Key    string `json:"key,omitempty"`
	// Dispatch is 0 for an effect in doubt because its ledger's past is unknown.
	Dispatch *int `json:"dispatch,omitzero"`
}

// Kind implements Statement.
func (Resolution) Kind() Kind { return KindResolution }

func (r Resolution) validate(present fields) error {
	err := firstError(r.check(""), checkLabel("device", r.Device), checkLabel("by", r.By), r.Verdict.check(), checkExplanation(r.Reason))
	if present["/attempt"] {
		return firstError(err, checkLabel("attempt", r.Attempt),
			require(!present["/ledger"] && !present["/key"] && !present["/dispatch"], "attempt excludes ledger, key and dispatch"))
	}
	return firstError(err, checkLabel("ledger", r.Ledger), checkLabel("key", r.Key),
		require(r.Dispatch != nil && *r.Dispatch >= 0, "dispatch must be the number that pawl effect show gives"))
}

// Reconcile tells a device that has lost its ordering where to resume.
type Reconcile struct {
	Domain
	Device DeviceID `json:"device"`
	Nonce  Nonce    `json:"nonce"`
	// Generation is the new mark. Zero rules out no campaign.
	Generation Generation `json:"generation"`
}

// Kind implements Statement.
func (Reconcile) Kind() Kind { return KindReconcile }

func (r Reconcile) validate(present fields) error {
	return firstError(r.check(""), checkLabel("device", r.Device), checkLabel("nonce", r.Nonce), checkGeneration(r.Generation, 0, present))
}
