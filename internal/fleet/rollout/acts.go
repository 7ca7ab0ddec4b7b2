package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pawl/internal/wire/statement"
)

// maxActs bounds what a device's record keeps of them. The audit log has all.
const maxActs = 16

// Deed is what an operator did about a device.
type Deed string

// The deeds. The first two are verdicts.
const (
	DeedDone       = Deed(statement.Done)
	DeedNotDone    = Deed(statement.NotDone)
	DeedReconciled = Deed("reconciled")
	DeedReleased   = Deed("released")
	DeedAdmitted   = Deed("admitted")
	DeedDismissed  = Deed("dismissed")
	DeedRevoked    = Deed("revoked")
	DeedRetried    = Deed("retried")
	DeedWaived     = Deed("waived")
	DeedTakenOut   = Deed("taken-out")
)

// Act is a deed with who did it. It outlasts the command that it caused, so that the
// second of two operators can be told of the first, also after the device has heard.
type Act struct {
	Deed Deed      `json:"deed"`
	By   string    `json:"by"`
	At   time.Time `json:"at,omitzero"`
	// Question, Key, Name and Dispatch are those of the queue item that it answered.
	Question Question `json:"question,omitempty"`
	Key      string   `json:"key,omitempty"`
	Name     string   `json:"name,omitempty"`
	Dispatch int      `json:"dispatch,omitzero"`
	// Reason is a verdict's, and Campaign that of a retry or of a device that was taken out.
	Reason   string `json:"reason,omitempty"`
	Campaign ID     `json:"campaign,omitzero"`
	// Attempt is the device's last when a verdict was given.
	Attempt statement.AttemptID `json:"attempt,omitempty"`
}

// Answered is the act that answers the item.
func (i QueueItem) Answered(deed Deed) Act {
	return Act{Deed: deed, Question: i.Question, Key: i.Key, Name: i.Name, Dispatch: i.Dispatch}
}

// Subject names what a verdict is about, an effect by its name.
func (a Act) Subject() string { return fmt.Sprintf("%s %s", a.Question, cmp.Or(a.Name, a.Key)) }

// String says who did what.
func (a Act) String() string {
	switch a.Deed {
	case DeedDone, DeedNotDone:
		return fmt.Sprintf("%s was already ruled %s by %s (%s)", a.Subject(), a.Deed, a.By, a.Reason)
	case DeedAdmitted, DeedDismissed, DeedRevoked:
		return fmt.Sprintf("the credential with the fingerprint %s was already %s by %s", a.Key, a.Deed, a.By)
	default:
		return fmt.Sprintf("the device was already %s by %s", a.Deed, a.By)
	}
}

// Remember adds an act.
func (d *Device) Remember(act Act) {
	d.Acts = append(slices.Clone(d.Acts[max(len(d.Acts)+1-maxActs, 0):]), act)
}

// lastAct returns the newest that is picked, or nil.
func (d *Device) lastAct(pick func(Act) bool) *Act {
	for i := range slices.Backward(d.Acts) {
		if pick(d.Acts[i]) {
			return &d.Acts[i]
		}
	}
	return nil
}

func (d *Device) lastAnswer(question Question, key string) *Act {
	return d.lastAct(func(a Act) bool { return a.Question == question && a.Key == key })
}

// lastDeed takes a zero campaign for a deed that is about none.
func (d *Device) lastDeed(deed Deed, campaign ID) *Act {
	return d.lastAct(func(a Act) bool { return a.Deed == deed && a.Campaign == campaign })
}

// explain puts an act, if there is one, ahead of what has followed from it.
func (a *Act) explain(format string, args ...any) string {
	if a == nil {
		return fmt.Sprintf(format, args...)
	}
	return a.String() + ", so " + fmt.Sprintf(format, args...)
}

// by is " by NAME", or empty if the act is not known.
func (a *Act) by() string {
	if a == nil {
		return ""
	}
	return " by " + a.By
}
