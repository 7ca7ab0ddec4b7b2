package rollout

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/wire/slot"
)

// compareVersions orders two versions as RAUC's min-bundle-version does: by their
// numbers, with a pre-release below its release, and whatever follows a + left out.
func compareVersions(a, b string) (order int, ordered bool) {
	if order, ordered = slot.CompareVersions(a, b); order != 0 || !ordered {
		return order, ordered
	}
	first, second := preRelease(a), preRelease(b)
	if first == nil || second == nil {
		return cmp.Compare(len(second), len(first)), true
	}
	return slices.CompareFunc(first, second, compareIdentifiers), true
}

func preRelease(version string) []string {
	version, _, _ = strings.Cut(version, "+")
	if _, suffix, has := strings.Cut(version, "-"); has {
		return strings.Split(suffix, ".")
	}
	return nil
}

// compareIdentifiers puts numbers, by their value, before words.
func compareIdentifiers(a, b string) int {
	first, firstErr := strconv.ParseUint(a, 10, 64)
	second, secondErr := strconv.ParseUint(b, 10, 64)
	switch {
	case firstErr == nil && secondErr == nil:
		return cmp.Compare(first, second)
	case firstErr == nil:
		return -1
	case secondErr == nil:
		return 1
	}
	return strings.Compare(a, b)
}

// IsDowngrade reports whether one version is below another: by their own order,
// or else by the newest campaign of each. Without either, it is not.
func (f *FleetState) IsDowngrade(from, to string) bool {
	return f.isDowngradeIn(new(Campaign), from, to)
}

// isDowngradeIn is IsDowngrade for a campaign's devices, whose order no campaign of a narrower scope has a say in.
func (f *FleetState) isDowngradeIn(c *Campaign, from, to string) bool {
	if from == "" || to == "" || from == to {
		return false
	}
	if order, ordered := compareVersions(to, from); ordered {
		return order < 0
	}
	newestOfTarget := f.newestCampaignOf(to, c.within)
	return newestOfTarget != 0 && newestOfTarget < f.newestCampaignOf(from, c.within)
}

func (f *FleetState) newestCampaignOf(version string, scope Selector) ID {
	for _, c := range slices.Backward(f.Campaigns) {
		if c.Kind == KindInstall && f.versionOf(c.Final().Bundles) == version && !c.isGated() && c.within.Covers(scope) {
			return c.ID
		}
	}
	return 0
}
