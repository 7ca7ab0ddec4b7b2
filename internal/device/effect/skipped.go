package effect

import (
	"maps"
	"slices"
	"strings"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file keeps a trace of work that did not run, where no effect's own record would show it.

// perInstall is the scope of a record that stands for a call of a slot hook.
const perInstall Per = "install"

// HookCall is a call of a slot hook that an install is to make. RAUC skips a
// slot's hooks without a word, so each is owed until it has been seen.
//
// Its record is always planned, and dismissed once the call is made. Nothing
// can thus take it for a receipt.
type HookCall struct {
	Hook  string
	Class slot.Class
	// Effects are those that cannot be owed under a key of their own.
	Effects []string
}

// IsHookCall reports whether the record stands for a HookCall.
func (r Record) IsHookCall() bool { return r.Scope.Per == perInstall }

// hookCallIdentity has a name that no plan can give an effect.
func (l *Ledger) hookCallIdentity(call HookCall) Identity {
	return Identity{Name: call.Hook + ":" + string(call.Class), Version: 1, Device: l.header.Device, Scope: Scope{Per: perInstall}}
}

// ExpectHookCalls makes these calls owed, in place of those of earlier installs.
// It returns an entry for each of those that was never made, and is now given up.
func (l *Ledger) ExpectHookCalls(calls []HookCall, at Moment) (givenUp []reason.Entry, err error) {
	earlier, err := l.OwedHookCalls()
	if err != nil {
		return nil, err
	}
	for _, r := range earlier {
		givenUp, r.Dismissed = append(givenUp, r.Entry(reason.Noted, r.Why)), true
		if err := l.Put(r); err != nil {
			return nil, err
		}
	}
	for _, call := range calls {
		identity := l.hookCallIdentity(call)
		why := reason.HookSkipped.Because("RAUC has not called the %s hook of slot class %s, so these effects have not run: %s", call.Hook, call.Class, strings.Join(call.Effects, ", "))
		r := Record{Key: identity.Key(), Name: identity.Name, Version: identity.Version, Class: Repeat, Scope: identity.Scope, AskedIn: at.Attempt}
		if err := l.Put(r.planned(why, at)); err != nil {
			return nil, err
		}
	}
	return givenUp, nil
}

// OwedHookCalls returns the records of the calls that have not been made.
func (l *Ledger) OwedHookCalls() ([]Record, error) {
	records, err := l.Unfinished()
	return slices.DeleteFunc(records, func(r Record) bool { return !r.IsHookCall() || !r.Owed() }), err
}

// OwesHookCall reports whether the call is expected, and has not been made.
func (l *Ledger) OwesHookCall(call HookCall) bool {
	r, found, _ := l.Find(l.hookCallIdentity(call).Key()) // A damaged trace stops no hook.
	return found && r.Owed()
}

// HookCalled notes that a call was made.
func (l *Ledger) HookCalled(call HookCall) error {
	r, found, err := l.Find(l.hookCallIdentity(call).Key())
	if !found {
		return err
	}
	r.Dismissed, r.Why, r.History = true, nil, nil
	return l.Put(r)
}

// Values maps each variable in an effect's content to a hash of what it expanded
// to. The fingerprint leaves them out, so that a retry on another slot is no conflict.
type Values map[string]string

// HashValue hashes a variable's value, which may be a secret, for one key.
func HashValue(key Key, value string) string {
	return string(digest.Of(netstrings(nil, string(key), value))[:8])
}

// ReusedReceipt says so if a request is answered by the receipt of a dispatch with other values. Else it is nil.
func (r Record) ReusedReceipt(q Request) *reason.Reason {
	if r.State != Done || !r.Class.AtMostOnce() {
		return nil
	}
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(q.Values)), func(name string) bool {
		sent, known := r.Values[name]
		return !known || sent == q.Values[name]
	})
	if len(changed) == 0 {
		return nil
	}
	return reason.ReceiptReused.Because("effect %s was not sent again, although it was done with other values of %s", r.Name, strings.Join(changed, ", "))
}
