package service

import (
	"cmp"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// An operator with a selector gets only to the operations that ask for one of these (see fleet.Access).
// Their reads are narrowed. Their writes can load only their own devices, and cannot change what makes a
// device theirs. They can name only the campaigns that were made within their selector.
const (
	readInScope    = fleet.Scoped(fleet.Read)
	uploadInScope  = fleet.Scoped(fleet.Upload)
	operateInScope = fleet.Scoped(fleet.Operate)
	adminInScope   = fleet.Scoped(fleet.Admin)
)

// actFor checks an operator as they stand now, and makes the view theirs.
func (v *view) actFor(by fleet.Operator, needs fleet.Access) (err error) {
	if v.operator, err = v.recheck(by); err != nil {
		return err
	}
	v.scope, err = rollout.ParseScope(v.operator.Selector)
	return cmp.Or(needs.Check(v.operator), err)
}

// narrowed is the fleet as the operator may see it. A change itself goes on with the whole, since campaigns move by all their devices.
func (v view) narrowed() view {
	v.tx, v.state = store.Within(v.tx, v.scope), v.state.SeenFrom(v.scope)
	return v
}

// asScoped runs an operator's part of a change. What follows from it is the server's own work.
func (c *change) asScoped(do func() error) error {
	err := do()
	if err == nil && len(c.scope) > 0 {
		err = c.flush()
	}
	if reason.Is(err, reason.FleetFrozen) && len(c.scope) > 0 && c.state.Freeze != nil {
		err = c.narrowed().state.CheckNotFrozen() // The cause may name a device.
	}
	c.scope = nil
	return err
}

// admitLoaded refuses a device outside the scope just as one that does not exist.
func (c *change) admitLoaded(ids []statement.DeviceID, loaded map[statement.DeviceID]*store.Record) error {
	if len(c.scope) == 0 {
		return nil
	}
	for _, id := range ids {
		if loaded[id] == nil || !c.scope.Matches(loaded[id].Device) {
			return noDevice(id)
		}
		c.bases[id] = c.scope.Basis(loaded[id].Device)
	}
	return nil
}

// checkBases refuses to save a device whose place in the scope its operator has touched, or that they have added.
func (c *change) checkBases(records []*store.Record) error {
	for _, r := range records {
		if len(c.scope) > 0 && c.scope.Basis(r.Device) != c.bases[r.ID] {
			return basisChanged(c.operator, r.ID)
		}
	}
	return nil
}

func basisChanged(by fleet.Operator, id statement.DeviceID) error {
	return reason.Forbidden.Because("%s cannot change on device %s what its own selector goes by: %s", rollout.Called(by.Name), id, reason.Clip(by.Selector, 200)).
		Then("leave that as it is, or ask an operator who has no selector")
}

// plan makes a campaign that keeps to its author's scope, and waits for a second person if the fleet asks for one.
func (v view) plan(spec rollout.Spec) (*rollout.Campaign, error) {
	c, err := v.state.Plan(spec, v.operator.Name, v.now)
	if err != nil {
		return nil, err
	}
	c.Confine(v.scope)
	c.Gate = v.state.GateFor(v.actor())
	return c, nil
}

// normalise also narrows the selector to the operator's own.
func (v view) normalise(asked fleet.Spec) (rollout.Spec, error) {
	spec, err := v.state.Normalise(storedSpec(asked))
	if err != nil || len(v.scope) == 0 {
		return spec, err
	}
	selector, err := rollout.ParseSelector(spec.Selector)
	if err == nil {
		selector, err = v.scope.Narrow(selector)
	}
	spec.Selector = selector.String()
	return spec, err
}

// takeBundle returns a bundle as it is after an offer, if its operator may make that.
func (v view) takeBundle(offer rollout.BundleOffer, user *rollout.Campaign) (rollout.Bundle, error) {
	next, err := v.state.TakeBundle(offer, user, v.operator.Name, v.now)
	if err != nil {
		return next, err
	}
	return v.state.AdmitBundle(next, user, rollout.Adder{Name: v.operator.Name, Scope: v.scope, OnlyAdds: !v.operator.May(fleet.Operate)})
}

// auditInScope reads on until it has enough entries about the operator's own devices and campaigns.
func (v view) auditInScope(filter store.AuditFilter, below int64, wanted int) (found []store.Numbered[store.AuditEntry], err error) {
	own := map[string]bool{}
	for _, c := range v.state.Campaigns {
		own[c.Spec.Name] = v.scope.Owns(c)
	}
	for batch := max(wanted, fleet.DefaultPageSize); len(found) < wanted; {
		entries, err := v.tx.Audit(filter, below, batch)
		if err != nil || len(entries) == 0 {
			return found, err
		}
		below = entries[len(entries)-1].Number
		found = append(found, slices.DeleteFunc(entries, func(e store.Numbered[store.AuditEntry]) bool {
			ofOwnCampaign := strings.HasPrefix(e.Entry.Action, store.CampaignActions) && own[e.Entry.Subject]
			return e.Entry.Device() == "" && !ofOwnCampaign
		})...)
	}
	return found, nil
}
