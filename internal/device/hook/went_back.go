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

// checkInstalls holds the ledger against RAUC's install counts, where nothing else would notice
// that it went back in time. It then has the ledger note the install under way.
func (s *session) checkInstalls(ctx context.Context, class slot.Class, manifest *bundle.Manifest) error {
	if !s.Unwatched || manifest == nil {
		return nil
	}
	if _, _, err := s.readLedger(ctx); err != nil {
		return err
	}
	if s.lastLedger.MissedInstall(s.Slots, s.version, nil) {
		if err := s.doubtMissedInstall(ctx); err != nil {
			return err
		}
	}
	// RAUC has already counted the images before this hook's own.
	images := manifest.Summary.For(s.Env.Get(bundle.SystemVariant)).Images
	own := slices.IndexFunc(images, func(image slot.Image) bool { return image.Class == class })
	if counts := effect.CountInstalls(s.Slots).With(images[max(own, 0):]); !maps.Equal(counts, s.lastLedger.Header().Installs) {
		s.counts = counts
	}
	return nil
}

// doubtMissedInstall rewinds the ledger, unless the agent's attempts explain what it missed.
func (s *session) doubtMissedInstall(ctx context.Context) error {
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	past := effect.UnknownPast{Before: now, Evidence: new(effect.Evidence)}
	past.Evidence.AddSlots(s.Slots)
	var attempted []string
	if err := s.Store.Fence(ctx, func(record *campaign.Record) error {
		for _, attempt := range record.Attempts {
			if attempt.Manifest != nil && attempt.State != protocol.Dispatched {
				attempted = append(attempted, attempt.Manifest.Version)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	if !s.lastLedger.MissedInstall(s.Slots, s.version, attempted) {
		return nil
	}
	entry, err := s.Store.RewindLedger(ctx, "RAUC counts an install that the ledger does not know, as when a filesystem goes back in time", past)
	if err != nil {
		return err
	}
	s.entries = append(s.entries, entry)
	_, _, err = s.readLedger(ctx)
	return err
}
