package service

import (
	"context"
	"net/netip"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/identity"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// A person's or a pipeline's role comes from the provider and the server's rules, and none of it from
// the database. So a restore has forgotten nothing about them, and they are not suspended as tokens are.

var (
	errNoProvider   = reason.NotFound.Because("this fleet has no provider to sign in at").Then("sign in with a token")
	errSessionEnded = reason.Unauthenticated.Because("the session has ended")
)

// Provider is the issuer at which people sign in, or empty.
func (s Sessions) Provider() string {
	if !s.options.Identity.HasPeople() {
		return ""
	}
	return s.options.Identity.People.Issuer
}

// StartAtProvider returns where to send the browser. It stores nothing.
func (s Sessions) StartAtProvider(flow identity.Flow) (string, error) {
	if s.Provider() == "" {
		return "", errNoProvider
	}
	return s.options.Identity.Start(flow)
}

// FinishAtProvider starts a session for the person who comes back with this code.
func (s Sessions) FinishAtProvider(ctx context.Context, flow identity.Flow, code string, from netip.Addr) (session Session, err error) {
	if s.Provider() == "" {
		return session, errNoProvider
	}
	askedAt := s.now()
	answer, err := s.options.Identity.Finish(ctx, flow, code)
	if err == nil {
		session.Operator, err = s.options.Identity.Operator(answer.Person)
	}
	if err != nil {
		s.options.Logger.Warn("a sign-in at the provider failed", "from", from, "error", err)
		return session, err
	}
	lifetime := sessionLifetime
	if answer.RefreshToken == "" {
		lifetime = identity.WordLasts
		s.options.Logger.Warn("the provider gave no refresh token, so the session ends early", "after", lifetime, "next", "allow the client refresh tokens, or the scope offline_access")
	}
	err = s.write(withPriority(ctx, forOperators), session.Name, func(c *change) error {
		session.Secret, session.ExpiresAt = c.randomText(), askedAt.Add(lifetime)
		session.SessionHash, session.Vouched.Session = hashOf(session.Secret), session.Secret
		c.audit("session.start", session.Name, "from %s, as subject %q of %s, with the role %s from the groups %s",
			from, answer.Subject, answer.Issuer, session.Role, strings.Join(answer.Groups, ", "))
		if err := c.tx.AddSession(store.Session{Hash: session.SessionHash, ExpiresAt: session.ExpiresAt}, c.now); err != nil {
			return err
		}
		return c.tx.PutSignIn(session.SessionHash, store.SignIn{
			Issuer: answer.Issuer, Subject: answer.Subject, Name: answer.Name, Groups: answer.Groups,
			RefreshToken: seal(session.Secret, answer.RefreshToken), CheckedAt: askedAt, MadeAfter: c.authority.Restores,
		})
	})
	return session, err
}

func signedInPerson(signIn store.SignIn) identity.Person {
	return identity.Person{Issuer: signIn.Issuer, Subject: signIn.Subject, Name: signIn.Name, Groups: signIn.Groups}
}

// signInOf is nil unless the session is a person's, and counts. One from before a restore may have been ended since.
func (v view) signInOf(hash digest.SHA256) (*store.SignIn, error) {
	if !v.identity.HasPeople() {
		return nil, nil
	}
	signIn, err := v.tx.SignInOf(hash, v.now)
	if signIn == nil || signIn.MadeAfter != v.authority.Restores || signIn.Issuer != v.identity.People.Issuer {
		return nil, err
	}
	return signIn, err
}

// personOfSession takes a session that stands for no token.
func (v view) personOfSession(hash digest.SHA256) (fleet.Operator, error) {
	signIn, err := v.signInOf(hash)
	switch {
	case err != nil:
		return fleet.Operator{}, err
	case signIn == nil:
		return fleet.Operator{}, errSessionEnded
	case v.now.Sub(signIn.CheckedAt) >= identity.WordLasts:
		return fleet.Operator{}, reason.Unauthenticated.Because("the provider has not confirmed %s for %s", signIn.Name, identity.WordLasts).Then("try again, or use a token")
	}
	by, err := v.identity.Operator(signedInPerson(*signIn))
	by.SessionHash, by.Vouched.Until = hash, signIn.CheckedAt.Add(identity.WordLasts)
	return by, err
}

// stillVouched is recheck for an operator who showed an ID token, or for the program itself.
func (v view) stillVouched(by fleet.Operator) (fleet.Operator, error) {
	if until := by.Vouched.Until; !until.IsZero() && !v.now.Before(until) {
		return fleet.Operator{}, reason.Unauthenticated.Because("the OIDC token of %s ran out during the request", by.Name).Then("send it again with a new one")
	}
	return by, nil
}
