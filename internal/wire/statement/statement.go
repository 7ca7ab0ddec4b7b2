// Package statement defines what an authority can say to a device, and decides
// whether a device should believe it. It does no I/O.
//
// An authority has two kinds of key. Signing keys are online and sign the
// everyday statements. Root keys stay offline and sign only a handover, which
// names the next domain (authority and epoch) and all of its keys. A device
// starts from a trust file and follows handovers one at a time. Only the last
// domain of that chain can speak to it, and it never returns to an earlier one.
//
// Every statement is a compact JWS, so the carrier needs no trust. Bundles are
// signed separately, for RAUC's keyring: an intent picks a bundle and cannot
// make RAUC accept it.
package statement

import (
	"fmt"
	"strings"
	"unicode"

	"pawl/internal/wire/reason"
)

// Kind is the typ of a statement's header.
type Kind string

// The kinds of statement.
const (
	KindIntent      Kind = "pawl-intent"
	KindGrant       Kind = "pawl-grant"
	KindResolution  Kind = "pawl-resolution"
	KindReconcile   Kind = "pawl-reconcile"
	KindHandover    Kind = "pawl-handover"
	KindLedger      Kind = "pawl-ledger"
	KindAssumptions Kind = "pawl-assumptions"
	KindRedo        Kind = "pawl-redo"
)

// Statement is a payload: an Intent, Grant, Resolution, Reconcile, Handover, Ledger, Assumptions or Redo.
type Statement interface {
	Kind() Kind
	// validate checks the values, knowing which fields the payload spelled out.
	validate(spelled fields) error
}

type (
	// DeviceID names one device within its authority.
	DeviceID string
	// Epoch is a random label. It is compared for equality only.
	Epoch string
	// AttemptID names one execution of an intent.
	AttemptID string
	// Nonce is a device's proof that an answer was made for its present question.
	Nonce string
	// Generation orders the campaigns of one domain.
	Generation uint64
)

// MaxGeneration is the largest integer that every JSON parser holds exactly.
// Generations never wrap: an exhausted counter takes a handover.
const MaxGeneration Generation = 1<<53 - 1

// maxLabelBytes bounds every name and label in a statement.
const maxLabelBytes = 255

// Domain is the space within which generations can be compared.
type Domain struct {
	Authority string `json:"authority"`
	Epoch     Epoch  `json:"epoch"`
}

func (d Domain) String() string { return d.Authority + "/" + string(d.Epoch) }

func (d Domain) check(prefix string) error {
	return firstError(checkLabel(prefix+"authority", d.Authority), checkLabel(prefix+"epoch", d.Epoch))
}

// Check says what is wrong with the id, if anything.
func (id DeviceID) Check() error { return checkLabel("the device id", id) }

// IsLabel reports whether a statement can carry the text as a name.
func IsLabel(text string) bool { return checkLabel("", text) == nil }

func checkLabel[Label ~string](field string, label Label) error {
	switch text := string(label); {
	case text == "":
		return badField("%s is missing or empty", field)
	case len(text) > maxLabelBytes:
		return badField("%s is longer than %d bytes", field, maxLabelBytes)
	case strings.ContainsFunc(text, unicode.IsControl) || text != strings.ToValidUTF8(strings.TrimSpace(text), ""):
		return badField("%s %q has a control character, invalid UTF-8 or a space at either end", field, text)
	}
	return nil
}

func checkLabels[Label ~string](field string, labels []Label) error {
	for i, label := range labels {
		if err := checkLabel(fmt.Sprintf("%s[%d]", field, i), label); err != nil {
			return err
		}
	}
	return nil
}

func checkGeneration(generation, lowest Generation, present fields) error {
	return firstError(
		require(present["/generation"], "generation is missing"),
		require(lowest <= generation && generation <= MaxGeneration,
			"generation %d is out of range: it must be from %d to %d", generation, lowest, MaxGeneration),
	)
}

func require(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return badField(format, args...)
}

func badField(format string, args ...any) error { return reason.BadField.Because(format, args...) }

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
