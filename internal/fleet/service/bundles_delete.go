package service

import (
	"context"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// freeTimeout is how long an operator waits for the space. After that, it is freed in the background.
const freeTimeout = time.Minute

// Delete frees the space of a bundle, or of all of a version, unless any of them is needed. Their records stay.
func (s Bundles) Delete(ctx context.Context, by fleet.Operator, name string) (fleet.Page[fleet.Bundle], error) {
	if err := requireOperate(by); err != nil {
		return fleet.Page[fleet.Bundle]{}, err
	}
	// The search among devices is here, where no pause waits for it.
	var doomed []rollout.Bundle
	last, err := readAs(ctx, s.core, by, fleet.Operate, func(v view) (last rollout.ID, err error) {
		if doomed, err = v.deletable(name); err != nil {
			return 0, err
		}
		return v.state.LastCampaign(), v.checkDevicesSpare(slices.DeleteFunc(slices.Clone(doomed), rollout.Bundle.IsDeleted))
	})
	if err != nil {
		return fleet.Page[fleet.Bundle]{}, err
	}
	if _, err := writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (struct{}, error) { return struct{}{}, c.delete(name, doomed, last) }); err != nil {
		return fleet.Page[fleet.Bundle]{}, err
	}
	freeing, cancel := context.WithTimeout(ctx, freeTimeout)
	defer cancel()
	for _, bundle := range doomed {
		_ = s.bundles.Free(freeing, bundle.SHA256, s.NotePlace) // keepTidy tries again, and logs why it cannot.
	}
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Page[fleet.Bundle], error) {
		present := func(bundle rollout.Bundle) fleet.Bundle { return v.presentBundle(by, v.state.Bundles[bundle.SHA256]) }
		return fleet.Page[fleet.Bundle]{Items: convertAll(doomed, present)}, nil
	})
}

// deletable returns the bundles with a name, unless a campaign needs one. They may all be deleted already.
func (v view) deletable(name string) ([]rollout.Bundle, error) {
	// A frozen fleet does not know what its devices were given.
	if err := v.state.CheckNotFrozen(); err != nil {
		return nil, err
	}
	bundles, err := v.state.BundlesNamed(name)
	bundles = rollout.PreferKept(bundles)
	for _, bundle := range bundles {
		if bundle.IsDeleted() {
			break
		}
		if len(bundles) > 1 && bundle.Version != name {
			return nil, ambiguous(name, len(bundles))
		}
		if err := v.state.CheckCampaignsSpare(bundle); err != nil {
			return nil, err
		}
	}
	return bundles, err
}

func (v view) checkDevicesSpare(bundles []rollout.Bundle) error {
	for _, bundle := range bundles {
		campaigns, everyDevice := v.state.MayNeed(bundle.SHA256)
		if everyDevice {
			campaigns = []rollout.ID{0}
		}
		for _, campaign := range campaigns {
			if err := v.checkMembersSpare(campaign, bundle); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkMembersSpare takes campaign zero for the whole fleet.
func (v view) checkMembersSpare(campaign rollout.ID, bundle rollout.Bundle) error {
	for after := statement.DeviceID(""); ; {
		ids, last, err := v.unfinished(campaign, after)
		if err != nil || last == "" {
			return err
		}
		records, err := v.records(ids...)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := v.state.CheckDeviceSpares(records[id].Device, bundle, v.now); err != nil {
				return err
			}
		}
		after = last
	}
}

// unfinished returns those of the next few members that have not succeeded, and the last that it has seen.
func (v view) unfinished(campaign rollout.ID, after statement.DeviceID) (ids []statement.DeviceID, last statement.DeviceID, err error) {
	if campaign == 0 {
		if ids, err = v.tx.FindDevices(store.DeviceFilter{}, after, sweptAtOnce); len(ids) > 0 {
			last = ids[len(ids)-1]
		}
		return ids, last, err
	}
	members, err := v.tx.Members(store.MemberFilter{Campaign: campaign}, after, sweptAtOnce)
	for _, member := range members {
		if last = member.Device; !member.Progress.IsSuccess() {
			ids = append(ids, member.Device)
		}
	}
	return ids, last, err
}

// delete decides anew. The search among devices holds only for these bundles, and the campaigns up to last.
func (c *change) delete(name string, searched []rollout.Bundle, last rollout.ID) error {
	bundles, err := c.deletable(name)
	if err != nil {
		return err
	}
	sameBundles := slices.EqualFunc(bundles, searched, func(a, b rollout.Bundle) bool { return a.SHA256 == b.SHA256 && a.AddedAt.Equal(b.AddedAt) })
	if newRecall := slices.ContainsFunc(c.state.Campaigns[min(last, c.state.LastCampaign()):], isRecall); newRecall || !sameBundles {
		return reason.Stale.Because("a recall or an upload came at the same moment, so nothing was deleted").Then("try again")
	}
	for _, bundle := range slices.DeleteFunc(bundles, rollout.Bundle.IsDeleted) {
		c.ownState().Bundles[bundle.SHA256] = bundle.Deleted(c.by, c.now)
		c.audit("bundle.delete", auditName(bundle), "SHA-256 %s, %d bytes, version %q, compatible %q", bundle.SHA256, bundle.Size, bundle.Version, bundle.Compatible)
	}
	return nil
}

func isRecall(c *rollout.Campaign) bool { return c.Kind == rollout.KindRecall }
