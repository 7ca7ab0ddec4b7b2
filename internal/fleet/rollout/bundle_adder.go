package rollout

import (
	"slices"

	"pawl/internal/wire/reason"
)

// Adder is who offers a bundle.
type Adder struct {
	Name  string
	Scope Selector
	// OnlyAdds is set for the role upload.
	OnlyAdds bool
}

// AdmitBundle judges what TakeBundle has made of an offer by who made it, and notes whose word its version is.
func (f *FleetState) AdmitBundle(next Bundle, user *Campaign, by Adder) (Bundle, error) {
	last, known := f.Bundles[next.SHA256]
	if known && (by.OnlyAdds || len(by.Scope) > 0) {
		// A pipeline that uploads and then registers may run again, when it can no longer move its bundle.
		if isRerun := next.URL == "" && !last.IsDeleted() && last.AddedBy == by.Name && f.isOrWasUsed(last, user); isRerun {
			next.URL = last.URL
		}
		if err := f.checkOnlyAdds(last, next, user, by); err != nil {
			return next, err
		}
	}
	isAdded := !known || last.IsDeleted()
	switch {
	case isAdded && len(by.Scope) > 0:
		next.Within = by.Scope.String()
	case len(by.Scope) == 0 && !by.OnlyAdds:
		next.Within = ""
	}
	if isAdded || next.Version != last.Version || next.Compatible != last.Compatible {
		next.Unseen = f.Settings.SecondPerson
	}
	return next, nil
}

// checkOnlyAdds lets a pipeline repeat itself, and correct its own bundle until a campaign has had it.
func (f *FleetState) checkOnlyAdds(last, next Bundle, user *Campaign, by Adder) error {
	changed := changedFact(last, next)
	if changed == "" {
		return nil
	}
	refuse := func(why string) error {
		return reason.Forbidden.Because("%s bundle %s, so %s cannot change its %s", why, last.Title(), Called(by.Name), changed).
			Then("offer it as it was added, or ask an operator of the whole fleet")
	}
	switch {
	case f.isOrWasUsed(last, user):
		return refuse("a campaign or a recall uses or has used")
	case last.AddedBy != by.Name:
		return refuse(last.AddedBy + " added")
	}
	return nil
}

func (f *FleetState) isOrWasUsed(b Bundle, user *Campaign) bool {
	return user != nil || slices.ContainsFunc(f.Campaigns, func(c *Campaign) bool { return c.hasHad(b) })
}

func (c *Campaign) hasHad(b Bundle) bool {
	if c.Gate != nil && slices.ContainsFunc(c.Gate.Seen, func(seen Run) bool { return seen.Bundle == b.SHA256 }) {
		return true
	}
	if c.Recall != nil {
		return c.Recall.Bundles.Has(b.SHA256) || c.Recall.Fallback.Has(b.SHA256)
	}
	_, has := c.installOf(b.SHA256)
	return has
}

// changedFact names the first that differs. What the server has itself read from an upload is nobody's change.
func changedFact(last, next Bundle) string {
	isRemote := next.URL != ""
	for _, fact := range []struct {
		name    string
		changed bool
	}{
		{"location", next.URL != last.URL},
		{"version", next.Version != last.Version},
		{"compatible", next.Compatible != last.Compatible},
		{"name", next.Name != last.Name},
		{"notes", next.Notes != last.Notes},
		{"size", next.Size != last.Size},
		{"manifest hash", next.ManifestHash != last.ManifestHash || next.StreamsUnasked != last.StreamsUnasked},
		{"hashes", isRemote && (next.SHA1 != last.SHA1 || next.MD5 != last.MD5)},
		{"manifest", isRemote && (next.Format != last.Format || next.Signer != last.Signer)},
	} {
		if fact.changed {
			return fact.name
		}
	}
	return ""
}

// mayStandFor reports whether the device is in the scope of the bundle's adder. Only then does its mere presence bear on the device.
func (b Bundle) mayStandFor(d *Device) bool {
	scope, err := parseSelector(b.Within)
	return err == nil && scope.Matches(d)
}
