package doctor

import (
	"slices"
	"time"

	"pawl/internal/rauc"
)

// keyringNotice is time enough to get a new keyring to a fleet, signed with the old one.
const keyringNotice = 90 * 24 * time.Hour

// CheckKeyring judges whether RAUC can accept a bundle at the time that the device's clock shows.
func CheckKeyring(read Result[rauc.Keyring], now time.Time) []Finding {
	const renew = "put a valid certificate in RAUC's keyring"
	r, keyring := report{check: "keyring"}, read.Value
	if read.Err != nil {
		r.add(Fail, "correct [keyring] in system.conf", "RAUC's keyring cannot be read: %v", read.Err)
		return r.findings
	}
	anchors := slices.DeleteFunc(slices.Clone(keyring.Certificates), func(c rauc.Validity) bool { return !c.Anchor })
	usable := slices.DeleteFunc(slices.Clone(anchors), func(c rauc.Validity) bool {
		tooEarly := now.Before(c.From) && !keyring.UsesSigningTime
		return tooEarly || now.After(c.Until)
	})
	last := lastToEnd(anchors)
	switch {
	case keyring.Location == "":
		r.add(Warn, "set path in [keyring]", "system.conf names no keyring, so RAUC refuses every bundle unless it is started with one")
	case len(usable) == 0 && keyring.Unreadable > 0:
		r.add(Warn, "check their dates with openssl", "RAUC's keyring %s has certificates of a kind that Pawl cannot read", keyring.Location)
	case len(anchors) == 0:
		r.add(Fail, renew, "RAUC's keyring %s holds no root certificate, so RAUC refuses every bundle", keyring.Location)
	case len(usable) == 0 && now.After(last.Until):
		r.add(Fail, renew, "RAUC's keyring %s has expired, so RAUC refuses new bundles: %q was valid until %s", keyring.Location, last.Name, day(last.Until))
	case len(usable) == 0:
		r.add(Fail, "set the clock, or set use-bundle-signing-time", "RAUC's keyring %s is not valid yet by this device's clock, so RAUC refuses every bundle: %q is valid from %s",
			keyring.Location, last.Name, day(last.From))
	case last.Until.Sub(now) < keyringNotice:
		r.add(Warn, "install a release with a new keyring before then", "RAUC's keyring %s expires on %s", keyring.Location, day(last.Until))
	default:
		for _, name := range expired(keyring.Certificates, now) {
			r.add(Warn, "", "%q in RAUC's keyring has expired, so RAUC refuses new bundles that depend on it", name)
		}
	}
	for _, name := range expired(keyring.RevocationLists, now) {
		r.add(Fail, "put a current list in RAUC's keyring", "the revocation list of %q has expired, so with check-crl RAUC refuses its bundles", name)
	}
	return r.orOK("RAUC's keyring %s is valid until %s", keyring.Location, day(last.Until))
}

func lastToEnd(all []rauc.Validity) rauc.Validity {
	if len(all) == 0 {
		return rauc.Validity{}
	}
	return slices.MaxFunc(all, func(a, b rauc.Validity) int { return a.Until.Compare(b.Until) })
}

// expired lists the names that have ended and were not renewed.
func expired(all []rauc.Validity, now time.Time) (names []string) {
	for _, each := range all {
		renewed := slices.ContainsFunc(all, func(other rauc.Validity) bool { return other.Name == each.Name && !now.After(other.Until) })
		if !renewed && !slices.Contains(names, each.Name) {
			names = append(names, each.Name)
		}
	}
	return names
}

func day(t time.Time) string { return t.Format(time.DateOnly) }
