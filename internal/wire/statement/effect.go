package statement

import (
	"slices"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/digest"
)

// Assumption is an operator's verdict on whether an effect ran in a ledger's unknown past.
type Assumption struct {
	// Number tells it from an earlier one in the same words.
	Number  int     `json:"number"`
	Effect  string  `json:"effect"`
	Verdict Verdict `json:"verdict"`
	By      string  `json:"by"`
	Reason  string  `json:"reason"`
}

// Check says what is wrong with the assumption, if anything.
func (a Assumption) Check() error {
	return firstError(require(a.Number > 0, "number must be at least 1"),
		checkLabel("effect", a.Effect), a.Verdict.check(), checkLabel("by", a.By), checkLabel("reason", a.Reason))
}

// Assumptions replaces all that a device assumes about its ledger's unknown past. One
// that leaves an effect out withdraws what was assumed about it.
type Assumptions struct {
	Domain
	Device DeviceID `json:"device"`
	// Ledger keeps anything from being assumed about a later loss.
	Ledger string `json:"ledger"`
	// Revision orders the statements for that ledger, from 1.
	Revision int          `json:"revision"`
	Assume   []Assumption `json:"assume"`
}

// Kind implements Statement.
func (Assumptions) Kind() Kind { return KindAssumptions }

func (a Assumptions) validate(present fields) error {
	err := firstError(a.check(""), checkLabel("device", a.Device), checkLabel("ledger", a.Ledger),
		require(a.Revision > 0, "revision must be at least 1"), require(present["/assume"], "assume is missing"))
	for i, each := range a.Assume {
		repeated := slices.ContainsFunc(a.Assume[:i], func(other Assumption) bool { return other.Effect == each.Effect })
		err = firstError(err, each.Check(), require(!repeated, "assume names effect %s twice", each.Effect))
	}
	return err
}

// DigestOfAssumptions is how a device and its fleet compare their lists. It is empty for an empty one.
func DigestOfAssumptions(list []Assumption) string {
	if len(list) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(list) // Assumptions that pass Check always encode.
	return digest.Of(encoded).Short()
}

// Redo has a device do a finished effect once more.
type Redo struct {
	Domain
	Device DeviceID `json:"device"`
	Ledger string   `json:"ledger"`
	Key    string   `json:"key"`
	// Dispatch is the one after which the effect was done. It is 0 if a query found it so.
	Dispatch int    `json:"dispatch"`
	By       string `json:"by"`
	Reason   string `json:"reason"`
}

// Kind implements Statement.
func (Redo) Kind() Kind { return KindRedo }

func (r Redo) validate(present fields) error {
	return firstError(r.check(""), checkLabel("device", r.Device), checkLabel("ledger", r.Ledger), checkLabel("key", r.Key),
		require(present["/dispatch"] && r.Dispatch >= 0, "dispatch must be the number that pawl effect show gives"),
		checkLabel("by", r.By), checkExplanation(r.Reason))
}
