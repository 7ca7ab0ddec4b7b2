package hook

import (
	"slices"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// checkSpelling refuses an effect that the spelling of a release or a transition
// would repeat or skip. It is narrower than the plan's check, since a bundle that
// was released with a harmless slip must still install.
func (s *session) checkSpelling(e plan.Effect, scope effect.Scope) error {
	for _, name := range []string{scope.Name, e.CompensatesScope} {
		fromCampaign := name == s.owner.Transition
		if variable := visible.Variable(name); variable != "" && !fromCampaign && !s.plan.IsVerbatim(name) {
			return reason.BadPlan.Because("effect %s could be skipped: %s is not expanded in %q, which is thus the same in every release", e.Name, variable, name).
				Then("have the build write the value itself into the plan")
		}
	}
	switch twin, err := s.findLookAlike(effect.Original{Name: e.Name, Version: e.Version, Scope: scope.Name}); {
	case err != nil:
		return err
	case twin != "":
		return reason.HookInput.Because("effect %s would happen again for %s %+q, which only looks like the %+q that this device has", e.Name, scope.Per, scope.Name, twin).
			Then("keep its key with %s = %+q in the plan, or raise its version if it is to happen again", scope.Per, twin)
	}
	twin, err := s.findLookAlike(e.Original())
	if twin != "" {
		return reason.HookInput.Because("effect %s would be skipped: its compensates_scope %+q only looks like the %+q that this device has", e.Name, e.CompensatesScope, twin).
			Then("write compensates_scope = %+q", twin)
	}
	return err
}

// findLookAlike returns a scope in which an effect may have happened, and which
// looks like the one named. It is empty if that is true of the named scope itself.
func (s *session) findLookAlike(named effect.Original) (string, error) {
	if named.Scope == "" {
		return "", nil
	}
	records, err := s.lastLedger.InScopes(func(name string) bool { return name == named.Scope || visible.Alike(name, named.Scope) })
	records = slices.DeleteFunc(records, func(r effect.Record) bool {
		otherVersion := named.Version != 0 && r.Version != named.Version
		return r.Name != named.Name || otherVersion || r.State == effect.Planned
	})
	twin := slices.IndexFunc(records, func(r effect.Record) bool { return visible.Alike(r.Scope.Name, named.Scope) })
	if twin < 0 || slices.ContainsFunc(records, func(r effect.Record) bool { return r.Scope.Name == named.Scope }) {
		return "", err
	}
	return records[twin].Scope.Name, err
}
