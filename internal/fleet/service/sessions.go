package service

import (
	"context"
	"net/netip"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/identity"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

const sessionLifetime = 12 * time.Hour

// Sessions are the console's sign-ins.
type Sessions struct{ *core }

// Session stands for a token or a person in a browser. It ends when their access does.
type Session struct {
	fleet.Operator
	Secret    string
	ExpiresAt time.Time
}

// SignIn starts a session that holds on every replica.
func (s Sessions) SignIn(ctx context.Context, token string, from netip.Addr) (Session, error) {
	if identity.IssuerOf(strings.TrimSpace(token)) != "" {
		return Session{}, reason.Unauthenticated.Because("an OIDC token is for the API and the command line").Then("sign in at the provider, or with a token of the fleet")
	}
	by, err := Tokens(s).Authenticate(ctx, token, from)
	if err != nil {
		return Session{}, err
	}
	return writeInReviewAs(ctx, s.core, by, readInScope, func(c *change) (Session, error) {
		session := Session{Operator: by, Secret: c.randomText(), ExpiresAt: c.now.Add(sessionLifetime)}
		session.TokenHash, session.SessionHash = "", hashOf(session.Secret)
		c.audit("session.start", by.Name, "from %s", from)
		return session, c.tx.AddSession(store.Session{Hash: hashOf(session.Secret), Token: by.Name, ExpiresAt: session.ExpiresAt}, c.now)
	})
}

// Operator returns whose session this is.
func (s Sessions) Operator(ctx context.Context, secret string) (operator fleet.Operator, err error) {
	if err := s.renewSession(ctx, secret); err != nil {
		return operator, err
	}
	err = s.readNow(ctx, func(v view) (err error) {
		operator, err = v.operatorOfSession(hashOf(secret))
		return err
	})
	if isPerson := !operator.Vouched.Until.IsZero(); isPerson {
		operator.Vouched.Session = secret
	}
	return operator, err
}

// SignOut ends a session.
func (s Sessions) SignOut(ctx context.Context, secret string) error {
	return s.write(withPriority(ctx, forOperators), rollout.ByPolicy, func(c *change) error { return c.tx.EndSession(hashOf(secret)) })
}
