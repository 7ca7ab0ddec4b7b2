package service

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

// addHashes gives a bundle from before the server had hawkBit clients the digests that they need.
func (s *core) addHashes(ctx context.Context, bundle rollout.Bundle) error {
	content, err := s.openBundle(ctx, bundle)
	if err != nil {
		return err
	}
	defer content.Close()
	hashes, err := fleet.HashForHawkbit(content)
	if err != nil {
		return err
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if bundle, known := c.state.Bundles[bundle.SHA256]; known && bundle.SHA1 == "" {
			bundle.SHA1, bundle.MD5 = hashes.SHA1, hashes.MD5
			c.ownState().Bundles[bundle.SHA256] = bundle
		}
		return nil
	})
}

// lacksHashes reports whether the server has hawkBit clients, and could give them the bundle if it read its copy.
func (s *core) lacksHashes(bundle rollout.Bundle) bool {
	return s.options.Hawkbit.Poll > 0 && bundle.SHA1 == "" && bundle.IsServed() && bundle.Damage == ""
}
