package service

import (
	"context"
	"crypto/hmac"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// passLifetime has room for the slowest stream, since RAUC cannot renew a pass.
const passLifetime = 24 * time.Hour

// TimedPass gives a device a pass to hand to RAUC. Its end is by the server's clock, since the
// device's may be wrong. It is empty if what was shown is one itself, or opens nothing.
func (s Links) TimedPass(ctx context.Context, shown protocol.Credential, bundle digest.SHA256) string {
	seen, err := s.lookUp(ctx, shown.Device)
	if err != nil || seen.cachedDevice == nil || seen.device.Revoked {
		return ""
	}
	if shown.Hash() != seen.device.SecretHash && !isOwnPass(shown, seen, bundle) {
		return ""
	}
	return protocol.Credential{Device: shown.Device, Secret: protocol.TimedPass(seen.device.SecretHash, bundle, s.now().Add(passLifetime))}.Authorization()
}

func isOwnPass(shown protocol.Credential, seen cachedView, bundle digest.SHA256) bool {
	return hmac.Equal([]byte(shown.Secret), []byte(protocol.Pass(seen.device.SecretHash, bundle)))
}

// checkPass admits the device's secret, or a pass of either kind that has not expired.
func (s Links) checkPass(ctx context.Context, shown protocol.Credential, bundle digest.SHA256) error {
	seen, err := s.lookUp(ctx, shown.Device)
	if err != nil {
		return err
	}
	link := Link{s.core, shown.Device, shown.Hash(), shown}
	if seen.cachedDevice == nil || seen.device.LacksSecret() { // Anybody who has read its report could make its pass.
		return link.refusal(nil)
	}
	end, timed := protocol.CheckTimedPass(shown.Secret, seen.device.SecretHash, bundle)
	if !timed && !isOwnPass(shown, seen, bundle) {
		return link.refusal(seen.cachedDevice)
	}
	link.credential = seen.device.SecretHash
	if err := link.refusal(seen.cachedDevice); err != nil {
		return err
	}
	if timed && s.now().After(end) {
		return reason.PassExpired.Because("the pass of device %s expired at %s", shown.Device, end.UTC().Format(time.RFC3339))
	}
	if seen.NeedsBundle(seen.device, bundle, s.now()) {
		return nil
	}
	// Another replica may have given out the intent a moment ago.
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	if seen, err = link.authenticate(ctx); err != nil || seen.NeedsBundle(seen.device, bundle, s.now()) {
		return err
	}
	return reason.PassExpired.Because("the pass has expired: device %s has no install of bundle %s to do", shown.Device, bundle.Short())
}
