package service

import (
	"errors"
	"io"

	"pawl/internal/fleet/rollout"
	"pawl/internal/rauc/bundlefile"
	"pawl/internal/wire/reason"
)

const allowUnchecked = "start the server with --allow-unchecked-bundles"

// KeyringOptions have bundles checked as devices will check them.
type KeyringOptions struct {
	// Load is nil if there is no keyring. It is called for each upload, so that a new CRL counts at once.
	Load func() (*bundlefile.Keyring, error)
	// AllowUnchecked takes a bundle that cannot be checked, and marks it.
	AllowUnchecked bool
}

// checkUpload notes in the offer what the keyring says of its file, or refuses it.
func (s Bundles) checkUpload(offer *rollout.BundleOffer, file io.ReaderAt, read bundlefile.Info) error {
	if s.options.Keyring.Load == nil {
		return nil
	}
	keyring, err := s.options.Keyring.Load()
	if err != nil {
		return err
	}
	err = keyring.Verify(file, offer.Size, read, s.now())
	if _, isRefused := errors.AsType[*bundlefile.RefusedError](err); isRefused {
		return reason.BundleRefused.Because("devices would refuse the bundle: %v", err).
			Then("sign it as devices require; if they do take it, correct the server's --keyring and --rauc-conf")
	}
	if _, isUnchecked := errors.AsType[*bundlefile.UncheckedError](err); isUnchecked {
		return s.takeUnchecked(offer, err.Error(), "to take such bundles, "+allowUnchecked)
	}
	offer.Verified = err == nil
	return err
}

// checkRegistration has no file to check. A bundle that the fleet has, or has verified, may move.
func (s Bundles) checkRegistration(offer *rollout.BundleOffer) error {
	if s.options.Keyring.Load == nil {
		return nil
	}
	return s.takeUnchecked(offer, "it was registered, and the server has not seen its file", "upload it once and then register it, or "+allowUnchecked)
}

func (s Bundles) takeUnchecked(offer *rollout.BundleOffer, why, next string) error {
	// A signer that nobody has verified does not belong in the history of a fleet with a keyring.
	offer.Unchecked, offer.Manifest.Signer = why, ""
	last, known := s.replica.current.Load().Bundles[offer.SHA256]
	if isTaken := known && !last.IsDeleted(); isTaken || last.Verified || s.options.Keyring.AllowUnchecked {
		return nil
	}
	return reason.BundleUnchecked.Because("the bundle cannot be checked against the keyring: %s", why).Then("%s", next)
}

// keyringNote ends an entry of the audit log.
func keyringNote(bundle rollout.Bundle) string {
	switch {
	case bundle.Verified:
		return "; verified as signed by " + bundle.Signer
	case bundle.Unchecked != "":
		return "; not checked against the keyring: " + bundle.Unchecked
	}
	return ""
}
