package hook

import (
	"context"
	"maps"
	"slices"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

// checkInstalls holds the ledger against RAUC's install counts, where no mirror would notice
// that it went back in time. It then has the ledger note the install under way.
func (s *session) checkInstalls(ctx context.Context, class slot.Class, manifest *bundle.Manifest) error {
	if s.point.IsStage() {
		return s.checkRunningInstall(ctx)
	}
	if !s.Unmirrored || manifest == nil {
		// Counts that are no longer kept up would mislead a stage.
		if s.readLedgerIfAny(ctx) && s.lastLedger.Header().Installs != nil {
			s.counts = effect.InstallCounts{}
		}
		return nil
	}
	if _, _, err := s.readLedger(ctx); err != nil {
		return err
	}
	// RAUC has already counted the images before this hook's own.
	images := manifest.Summary.For(s.Env.Get(bundle.SystemVariant)).Images
	own := max(slices.IndexFunc(images, func(image slot.Image) bool { return image.Class == class }), 0)
	before := withoutWrites(s.Slots, s.version, images[:own])
	// The worst case spares most hooks a look at the agent's record.
	var worst effect.Witness
	for _, each := range before {
		worst.Unseen = append(worst.Unseen, each.Name)
	}
	if s.lastLedger.MissedInstall(before, s.version, worst) {
		if err := s.doubtMissedInstall(ctx, before); err != nil {
			return err
		}
	}
	if counts := effect.CountInstalls(s.Slots).With(images[own:]); !maps.Equal(counts, s.lastLedger.Header().Installs) {
		s.counts = counts
	}
	return nil
}

// withoutWrites takes out of the slots what the install under way has written.
func withoutWrites(slots []slot.Slot, version string, written []slot.Image) []slot.Slot {
	slots = slices.Clone(slots)
	for _, image := range written {
		i := slices.IndexFunc(slots, func(each slot.Slot) bool { return each.Holds(image) && each.Version == version && each.Installs > 0 })
		if i >= 0 {
			slots[i] = slot.Slot{Name: slots[i].Name, Class: image.Class, Installs: slots[i].Installs - 1}
		}
	}
	return slots
}

// checkRunningInstall is checkInstalls for a stage, which is the first to run after a filesystem has gone
// back. Only a ledger whose hooks keep counts can tell, and only the running system's install is its concern.
func (s *session) checkRunningInstall(ctx context.Context) error {
	if !s.ledgered || s.lastLedger.Header().Installs == nil {
		return nil
	}
	var others []string
	for _, each := range s.Slots {
		if each.Version != s.version {
			others = append(others, each.Version)
		}
	}
	return s.doubtMissedInstall(ctx, s.Slots, others...)
}

// doubtMissedInstall rewinds the ledger if it has missed an install, other than those
// of the agent's attempts and of the versions that are excused.
func (s *session) doubtMissedInstall(ctx context.Context, slots []slot.Slot, excused ...string) error {
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	past := effect.UnknownPast{Before: now, Evidence: new(effect.Evidence)}
	past.Evidence.AddSlots(s.Slots)
	isExcused := func(each slot.Slot) bool { return slices.Contains(excused, each.Version) }
	agent := effect.Witness{Attempted: excused, HasFleet: s.HasFleet && !s.Offline}
	if err := s.Store.Fence(ctx, func(record *campaign.Record) error {
		agent.Unseen = record.UnseenInstalls(slices.DeleteFunc(slices.Clone(slots), isExcused), now)
		for _, attempt := range record.Attempts {
			if attempt.Manifest != nil && attempt.State != protocol.Dispatched {
				agent.Attempted = append(agent.Attempted, attempt.Manifest.Version)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if !s.lastLedger.MissedInstall(slots, s.version, agent) {
		return nil
	}
	entry, err := s.Store.RewindLedger(ctx, effect.CauseMissedInstall, past)
	if err != nil {
		return err
	}
	s.entries = append(s.entries, entry)
	_, _, err = s.readLedger(ctx)
	return err
}
