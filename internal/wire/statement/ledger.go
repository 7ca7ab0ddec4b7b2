package statement

import (
	"errors"
	"slices"

	"pawl/internal/wire/slot"
)

// Past is what is known of the effects that ran before a ledger was made.
type Past string

// The pasts of a new ledger.
const (
	// PastNone is for a device on which no effect has ever run.
	PastNone Past = "none"
	// PastLost puts in doubt every effect that the device cannot rule out.
	PastLost Past = "lost"
)

// FirstPast is a factory's word on what ran on its devices before they had Pawl.
// It is empty if nobody has said.
type FirstPast string

// The values of --past.
const (
	FirstPastNone    FirstPast = "none"
	FirstPastUnknown FirstPast = "unknown"
)

// On decides the past of a new device's ledger. Where RAUC has installed, a hook may have run.
func (p FirstPast) On(slots []slot.Slot) Past {
	installed := p != FirstPastNone && slices.ContainsFunc(slots, slot.Slot.Written)
	if installed || p == FirstPastUnknown {
		return PastLost
	}
	return PastNone
}

// Check refuses any other word.
func (p FirstPast) Check() error {
	if p != "" && p != FirstPastNone && p != FirstPastUnknown {
		return errors.New(`it must be "none" or "unknown"`)
	}
	return nil
}

// String implements pflag.Value, as do Set and Type.
func (p FirstPast) String() string { return string(p) }

// Set takes the word from a command line.
func (p *FirstPast) Set(word string) error {
	*p = FirstPast(word)
	return p.Check()
}

// Type names the flag's value in help.
func (*FirstPast) Type() string { return "none|unknown" }

// Ledger gives a device that has no ledger a new one, or tells a ledger that it went back in
// time. It is the signed form of pawl recover ledger and of pawl recover past, and
// completes the enrolment of a factory image.
type Ledger struct {
	Domain
	Device DeviceID `json:"device"`
	// Nonce answers a device that has no ledger.
	Nonce Nonce `json:"nonce,omitempty"`
	// Ledger is the id of one that went back. It takes a new id, so a replay changes nothing.
	Ledger      string   `json:"ledger,omitempty"`
	Past        Past     `json:"past"`
	Releases    []string `json:"releases,omitempty"`
	Transitions []string `json:"transitions,omitempty"`
	// Versions are of bundles that the device may have installed, or tried to.
	Versions []string `json:"versions,omitempty"`
	// Only is an operator's word that no other release or transition has run.
	Only bool `json:"only,omitzero"`
}

// Kind implements Statement.
func (Ledger) Kind() Kind { return KindLedger }

// Answers reports whether the statement is for a device with this ledger nonce and ledger id, of which one is empty.
func (l Ledger) Answers(nonce Nonce, id string) bool { return l.Nonce == nonce && l.Ledger == id }

// ByName says as much of the statement as a Pawl understands that doubts only what is named.
// A release is most often named after its bundle's version.
func (l Ledger) ByName() Ledger {
	names := slices.Concat(l.Releases, l.Versions)
	slices.Sort(names)
	l.Releases, l.Versions, l.Only = slices.Compact(names), nil, false
	return l
}

func (l Ledger) validate(present fields) error {
	subject := checkLabel("nonce", l.Nonce)
	if present["/ledger"] {
		subject = firstError(checkLabel("ledger", l.Ledger), require(!present["/nonce"], "ledger excludes nonce"),
			require(l.Past != PastNone, `ledger needs past "lost"`))
	}
	describesPast := len(l.Releases)+len(l.Transitions)+len(l.Versions) > 0 || l.Only
	return firstError(l.check(""), checkLabel("device", l.Device), subject,
		require(l.Past == PastNone || l.Past == PastLost, `past is %q: it must be "none" or "lost"`, l.Past),
		require(l.Past == PastLost || !describesPast, `releases and transitions need past "lost", as do versions and only`),
		checkLabels("releases", l.Releases), checkLabels("transitions", l.Transitions), checkLabels("versions", l.Versions))
}
