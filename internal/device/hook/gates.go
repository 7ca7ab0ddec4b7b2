package hook

import (
	"context"
	"slices"

	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
)

// checkLaterGates keeps the ledgered effects of install-check from running for a
// bundle that RAUC refuses next.
//
// "pawl plan check" refuses such a plan, but a bundle that has it must still install.
// Its effects cannot wait for a slot's hook: there may be none, RAUC may skip it, and
// it has other variables.
func (s *session) checkLaterGates(ctx context.Context, own []boundEffect, manifest *bundle.Manifest) error {
	i := slices.IndexFunc(own, func(b boundEffect) bool { return b.Class.Ledgered() })
	if i < 0 || manifest == nil || s.LaterGates == nil {
		return nil
	}
	if err := s.LaterGates(ctx, manifest); err != nil {
		return reason.CheckRefused.Because("effect %s was not sent, because RAUC would go on to refuse the bundle: %v", own[i].Name, err)
	}
	return nil
}
