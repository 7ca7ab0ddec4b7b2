package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// checkVersion applies min-bundle-version, if there is one.
func checkVersion(version, minimum string) error {
	if minimum == "" {
		return nil
	}
	have, valid := parseVersion(version)
	least, _ := parseVersion(minimum) // RAUC does not start with a bad one.
	if !valid || have.compare(least) < 0 {
		return fmt.Errorf("its version %q is not at least the min-bundle-version %s", version, minimum)
	}
	return nil
}

// semanticVersion is as RAUC's r_semver_parse reads it, which is not as semver.org
// does: the core may be short, and the last dash and plus sign count.
type semanticVersion struct {
	core [3]uint64
	// preRelease is nil for a release.
	preRelease []string
}

func parseVersion(text string) (version semanticVersion, valid bool) {
	if i := strings.LastIndexByte(text, '+'); i >= 0 {
		text = text[:i]
	}
	if i := strings.LastIndexByte(text, '-'); i >= 0 {
		text, version.preRelease = text[:i], strings.Split(text[i+1:], ".")
	}
	for i, part := range strings.SplitN(text, ".", len(version.core)) {
		var err error
		if version.core[i], err = strconv.ParseUint(part, 10, 64); err != nil {
			return version, false
		}
	}
	return version, true
}

func (v semanticVersion) compare(other semanticVersion) int {
	if order := slices.Compare(v.core[:], other.core[:]); order != 0 {
		return order
	}
	if v.preRelease == nil || other.preRelease == nil {
		// A release comes after its pre-releases.
		return cmp.Compare(len(other.preRelease), len(v.preRelease))
	}
	return slices.CompareFunc(v.preRelease, other.preRelease, compareIdentifiers)
}

// compareIdentifiers puts numbers in their order, and before words.
func compareIdentifiers(a, b string) int {
	numberA, errA := strconv.ParseUint(a, 10, 64)
	numberB, errB := strconv.ParseUint(b, 10, 64)
	switch {
	case errA == nil && errB == nil:
		return cmp.Compare(numberA, numberB)
	case errA == nil:
		return -1
	case errB == nil:
		return 1
	}
	return strings.Compare(a, b)
}
