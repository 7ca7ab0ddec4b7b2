package oracle

import "slices"

// The checkers of the ways down.
const (
	Downgrade      Checker = "accidental-downgrade"
	StaleKnowledge Checker = "stale-knowledge"
)

// mayTakeDown reports whether going to a version is no downgrade, or one that the operator has seen or asked for.
func (f *Fleet) mayTakeDown(c *campaign, d *fleetDevice, to string) bool {
	named := c.From
	if to == c.Stone {
		named = c.StoneFrom
	}
	return !isLower(to, d.Version) || c.AllowDowngrade || f.place(c, d).counted == d.Version || slices.Contains(named, d.Version)
}

// checkFromVersions checks that an intent which takes a device back applies to nothing that it may have installed since its report.
func (f *Fleet) checkFromVersions(d *fleetDevice, c *campaign, intent Given) {
	if d.Version == "" || !c.isRecall && !isLower(intent.Version, d.Version) {
		return
	}
	unasked := func(version string) bool {
		return version != d.Version && version != intent.Version && !slices.Contains(c.From, version) && !slices.Contains(c.StoneFrom, version)
	}
	f.Require(len(intent.From) > 0 && !slices.ContainsFunc(intent.From, unasked), StaleKnowledge,
		"%s is taken back from %s to %s with from_versions %q", d.id, d.Version, intent.Version, intent.From)
}

// checkJudgedAgain checks a device that is left with an intent that it has yet to start.
func (f *Fleet) checkJudgedAgain(d *fleetDevice, c *campaign, intent signedIntent) {
	applies := len(intent.From) == 0 || slices.Contains(intent.From, d.Version)
	if member, _ := c.shown.member(d.id); applies && !c.isRecall && !f.hasAttempted(d, c) && !member.hasResult() {
		f.Require(f.mayTakeDown(c, d, intent.Version), StaleKnowledge, "%s has come to run %s, and is left with its intent for %s", d.id, d.Version, intent.Version)
	}
}
