package rollout

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Draft is a handover that waits for the root key.
type Draft struct {
	From []statement.Domain `json:"from"`
	To   statement.Trust    `json:"to"`
}

// maxClaimedEpochs bounds the signatures that devices' word alone can ask for.
const maxClaimedEpochs = 64

// maxOtherHandovers bounds those kept for an epoch whose root key is not known.
const maxOtherHandovers = 8

// Draft plans a handover from every epoch that devices are in and that none
// is known to lead from. reported are the epochs that devices name, the commonest first.
func (f *FleetState) Draft(to statement.Trust, reported []statement.Domain) Draft {
	draft := Draft{To: to, From: f.mustLeave()}
	limit := len(draft.From) + maxClaimedEpochs
	for _, domain := range reported {
		past := f.past(domain)
		mayHaveRejected := past != nil && past.rootUnknown()
		open := f.EpochStatus(domain) == EpochClaimed || mayHaveRejected
		if domain.Authority == f.Trust.Authority && domain.Epoch != "" && open && len(draft.From) < limit {
			draft.From = append(draft.From, domain)
		}
	}
	return draft
}

// CanKeep reports whether an earlier draft's epoch and signing key still serve for a handover to these root keys.
func (f *FleetState) CanKeep(draft Draft, roots []statement.Key) bool {
	return sameKeys(draft.To.RootKeys, roots) && f.EpochStatus(draft.To.Domain) == EpochClaimed
}

// NextRoots are the root keys of a draft that names none: those of the earlier draft, if that is still open, or else the present ones.
func (f *FleetState) NextRoots(earlier *Draft) []statement.Key {
	if earlier != nil && f.EpochStatus(earlier.To.Domain) == EpochClaimed {
		return earlier.To.RootKeys
	}
	return f.Trust.RootKeys
}

// ReplacesRoot reports whether a draft gives the fleet to other root keys.
func (f *FleetState) ReplacesRoot(draft Draft) bool {
	return !sameKeys(draft.To.RootKeys, f.Trust.RootKeys)
}

func sameKeys(a, b []statement.Key) bool {
	return slices.EqualFunc(a, b, statement.Key.Equal)
}

func (f *FleetState) mustLeave() []statement.Domain {
	domains := []statement.Domain{f.Trust.Domain}
	for _, trust := range f.Proven {
		domains = append(domains, trust.Domain)
	}
	return domains
}

// HandOver returns the fleet in the draft's epoch, thawed, if the statements are
// the draft's and devices will accept them. A claimed epoch may be left out.
// Epochs may differ in their root keys, so the draft may come signed by each of several.
func (f *FleetState) HandOver(draft Draft, statements []string) (AuthorityState, error) {
	fleet := f.AuthorityState
	fleet.Trust, fleet.Past, fleet.Proven, fleet.Freeze = draft.To, slices.Clone(f.Past), nil, nil
	var missigned []statement.Domain
	for i, compact := range statements {
		past, fits, err := f.checkHandover(draft, compact)
		if err != nil {
			return AuthorityState{}, reason.BadRequest.Because("statement %d: %v", i+1, err).Then("sign the present draft with the root key")
		}
		switch earlier := fleet.past(past.Trust.Domain); {
		case !fits:
			missigned = append(missigned, past.Trust.Domain)
		case earlier == nil:
			fleet.Past = append(fleet.Past, past)
		case earlier.rootUnknown() && earlier.Handover != past.Handover && !slices.Contains(earlier.Others, past.Handover):
			earlier.Others = slices.Concat(earlier.Others[max(len(earlier.Others)+1-maxOtherHandovers, 0):], []string{past.Handover})
		}
	}
	for _, domain := range missigned {
		if fleet.past(domain) == nil {
			return AuthorityState{}, reason.BadRequest.Because("no root key of epoch %s signed its handover", domain.Epoch).
				Then("sign the draft with that epoch's root key too, and join the files")
		}
	}
	for _, domain := range f.mustLeave() {
		if fleet.past(domain) == nil {
			return AuthorityState{}, reason.WrongState.Because("no statement hands over from epoch %s, which devices hold", domain.Epoch).
				Then("make a new draft, and sign one handover for each of its epochs")
		}
	}
	return fleet, nil
}

// HandedOverBy reports whether these are statements that led to the present epoch.
func (f *FleetState) HandedOverBy(statements []string) bool {
	taken := func(compact string) bool {
		return slices.ContainsFunc(f.Past, func(past PastEpoch) bool { return past.Handover == strings.TrimSpace(compact) })
	}
	leadsElsewhere := func(compact string) bool {
		_, said := decode(compact)
		handover, ok := said.(statement.Handover)
		return !ok || handover.To.Domain != f.Trust.Domain
	}
	return slices.ContainsFunc(statements, taken) && !slices.ContainsFunc(statements, leadsElsewhere)
}

// checkHandover also reports whether the signature fits. Any does where the epoch's root key is not known: its devices judge.
func (f *FleetState) checkHandover(draft Draft, compact string) (PastEpoch, bool, error) {
	signed, said := decode(compact)
	handover, ok := said.(statement.Handover)
	switch {
	case !ok:
		return PastEpoch{}, false, reason.BadField.Because("it is not a signed handover")
	case !sameTrust(handover.To, draft.To):
		return PastEpoch{}, false, reason.BadField.Because("it does not lead to the draft's epoch %s with the draft's keys", draft.To.Epoch)
	case !handover.Scope.All || !slices.Contains(draft.From, handover.From):
		return PastEpoch{}, false, reason.BadField.Because("it must have the scope all, and be from one of the draft's epochs, not %s", handover.From)
	}
	past := PastEpoch{Trust: statement.Trust{Domain: handover.From}, Handover: signed.Compact, Next: draft.To.Epoch}
	if handover.From == f.Trust.Domain {
		past.Trust, past.Own, past.UpTo = f.Trust, true, f.LastCampaign()
	}
	for _, proven := range f.Proven {
		if proven.Domain == handover.From && len(proven.RootKeys) > 0 {
			past.Trust = proven
		}
	}
	return past, past.rootUnknown() || signed.SignedBy(past.Trust), nil
}

func sameTrust(a, b statement.Trust) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second)
}
