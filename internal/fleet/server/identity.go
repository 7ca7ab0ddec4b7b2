package server

import (
	"time"

	"pawl/internal/fleet/identity"
)

// useProviders waits for no provider, since tokens must work while one is down.
func (o *Options) useProviders() error {
	if o.OIDC == "" {
		return nil
	}
	config, err := identity.ReadConfig(o.OIDC)
	if err != nil {
		return err
	}
	now := o.Service.Now
	if now == nil {
		now = time.Now
	}
	o.Service.Identity, err = identity.New(config, now)
	return err
}

// checkProviders shows a mistyped issuer before anybody tries to sign in.
func (o Options) checkProviders() {
	if o.Service.Identity != nil {
		go o.Service.Identity.Check(func(err error) { o.Service.Logger.Warn("a provider cannot be used yet", "error", err) })
	}
}
