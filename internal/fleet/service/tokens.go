package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/identity"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// Tokens are what operators, and devices that enrol, identify themselves with.
type Tokens struct{ *core }

// hashOf needs no salt or stretching: every secret that Pawl or hawkBit makes is 128 random bits or more.
func hashOf(secret string) digest.SHA256 { return digest.Of([]byte(secret)) }

// Authenticate returns the operator whose token this is.
func (s Tokens) Authenticate(ctx context.Context, secret string, from netip.Addr) (operator fleet.Operator, err error) {
	if identity.IssuerOf(secret) != "" {
		return s.options.Identity.Bearer(ctx, secret)
	}
	if secret = strings.TrimSpace(secret); secret == "" {
		return operator, reason.Unauthenticated.Because("no token was given")
	}
	err = s.readNow(ctx, func(v view) (err error) {
		operator, err = v.operatorOfToken(hashOf(secret))
		return err
	})
	if tooMany := s.signIns.judge(attempt{from: from, secret: secret, use: asOperatorToken, isKnown: !errors.Is(err, errUnknownToken)}, s.now()); tooMany != nil {
		return fleet.Operator{}, tooMany
	}
	return operator, err
}

// List lists all tokens, without their secrets.
func (s Tokens) List(ctx context.Context, by fleet.Operator) (fleet.Page[fleet.Token], error) {
	return readAs(ctx, s.core, by, fleet.Admin, func(v view) (fleet.Page[fleet.Token], error) {
		tokens, err := v.tx.Tokens()
		return fleet.Page[fleet.Token]{Items: convertAll(tokens, v.token)}, err
	})
}

// Create returns the only copy of the new token's secret.
func (s Tokens) Create(ctx context.Context, by fleet.Operator, request fleet.TokenRequest) (fleet.Token, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Token, error) {
		if err := checkTokenRequest(request, c.now); err != nil {
			return fleet.Token{}, err
		}
		scope, err := scopeOf(request)
		if err != nil {
			return fleet.Token{}, err
		}
		request.Selector = scope
		earlier, err := c.tx.TokenNamed(request.Name)
		if err != nil {
			return fleet.Token{}, err
		}
		// Nor is a revoked token's name used again: the audit log knows operators by it.
		if earlier != nil || request.Name == rollout.ByPolicy {
			return fleet.Token{}, reason.NameTaken.Because("the name %q is taken", request.Name)
		}
		if twin, err := c.tokenWith(request.Secret); err != nil {
			return fleet.Token{}, err
		} else if twin != nil {
			return fleet.Token{}, reason.NameTaken.Because("token %s has this secret already, and is %s", twin.Name, c.token(*twin).Status(c.now)).Then("use that token, or give the devices another secret")
		}
		return c.createToken(request)
	})
}

func checkTokenRequest(r fleet.TokenRequest, now time.Time) error {
	hasEnrolmentTerms := len(r.Labels) > 0 && r.Role != fleet.Gateway || r.MaxUses != 0
	switch refuse := reason.BadRequest.Because; {
	case !r.Role.IsForDevices() && !(fleet.Operator{Role: r.Role}).May(r.Role):
		return refuse("the role is %q: it must be read, upload, operate, admin, enrol or gateway", r.Role)
	case r.Secret != "" && !r.Role.IsForDevices():
		return refuse("only an enrolment or a gateway token can adopt a secret")
	case r.Secret != "" && rollout.CheckSecret(r.Secret) != nil:
		return rollout.CheckSecret(r.Secret)
	case r.Role != fleet.Enrol && hasEnrolmentTerms:
		return refuse("only an enrolment token takes labels and max_uses")
	case r.Role != fleet.Enrol && r.Past != "":
		return refuse("only an enrolment token takes a past")
	case r.Past.Check() != nil:
		return refuse("the past is %q: %v", r.Past, r.Past.Check())
	case r.MaxUses < 0:
		return refuse("max_uses must not be negative")
	case !r.ExpiresAt.IsZero() && !r.ExpiresAt.After(now):
		return refuse("expires_at lies in the past")
	case r.ExpiresAt.UTC().Year() > 9999:
		return refuse("expires_at lies after the year 9999 in UTC: leave it out for a token that never expires")
	}
	if err := rollout.CheckName("token", r.Name); err != nil {
		return err
	}
	return rollout.CheckLabels(r.Labels)
}

// scopeOf spells the token's selector as it is kept. It is empty for the whole fleet.
func scopeOf(r fleet.TokenRequest) (string, error) {
	scope, err := rollout.ParseScope(r.Selector)
	switch refuse := reason.BadRequest.Because; {
	case err != nil || r.Selector == "":
		return "", err
	case !(fleet.Operator{Role: r.Role}).May(fleet.Read):
		return "", refuse("a token with the role %s sees no device, so it takes no selector", r.Role)
	case strings.TrimSpace(r.Selector) == "":
		return "", refuse("the selector is blank").Then("leave it out for a token of the whole fleet")
	case len(scope) == 0:
		return "", nil
	}
	return scope.String(), nil
}

func (c *change) createToken(request fleet.TokenRequest) (fleet.Token, error) {
	stored := store.Token{
		Name: request.Name, Role: string(request.Role), Labels: request.Labels, Past: request.Past,
		MaxUses: request.MaxUses, CreatedBy: c.by, CreatedAt: c.now, ExpiresAt: request.ExpiresAt.UTC(), MadeAfter: c.authority.Restores,
	}
	var maker rollout.Person
	if c.operator.Name != "" {
		maker = c.actor().Person
	}
	stored.Selector, stored.Person = request.Selector, string(rollout.PersonOfToken(request.Name, maker))
	token, terms := apiToken(stored), "role "+string(request.Role)
	if token.Selector != "" {
		terms += ", for the devices that meet " + token.Selector
	}
	if request.Secret == "" {
		token.Secret = "pawl_" + c.randomText()
	} else {
		terms += ", with an adopted secret"
	}
	hash := hashOf(cmp.Or(request.Secret, token.Secret))
	if c.noteToken(stored); request.Role == fleet.Gateway {
		stored.Hash = hash
	}
	if token.Past != "" {
		terms += ", past " + string(token.Past)
	}
	c.audit("token.create", token.Name, "%s", terms)
	return token, c.tx.AddToken(stored, hash)
}

// Revoke also ends the token's sessions. Devices that enrolled with it keep their own credentials.
func (s Tokens) Revoke(ctx context.Context, by fleet.Operator, name string) (fleet.Token, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Token, error) {
		token, err := c.tokenNamed(name)
		if err != nil {
			return fleet.Token{}, err
		}
		if err := c.checkNotLastAdmin(*token); err != nil {
			return fleet.Token{}, err
		}
		if !token.RevokedAt.IsZero() {
			revoked := apiToken(*token)
			revoked.Unchanged = fmt.Sprintf("token %s was already revoked at %s; the audit log says by whom", name, token.RevokedAt.Format(time.RFC3339))
			return revoked, nil
		}
		token.RevokedAt = c.now
		c.noteToken(*token)
		c.audit("token.revoke", name, "role %s", token.Role)
		return apiToken(*token), c.tx.UpdateToken(*token)
	})
}

func (v view) checkNotLastAdmin(stored store.Token) error {
	all, err := v.tx.Tokens()
	if err == nil && v.token(stored).IsLastAdmin(convertAll(all, v.token), v.now) {
		return reason.WrongState.Because("%s is the last admin token that works, and without it nobody could make another", stored.Name).
			Then("make another admin token first, and revoke this one with that")
	}
	return err
}

// tokenNamed reads a token, which must exist.
func (v view) tokenNamed(name string) (*store.Token, error) {
	token, err := v.tx.TokenNamed(name)
	if err == nil && token == nil {
		err = reason.NotFound.Because("the fleet has no token %q", name)
	}
	return token, err
}

// RecoverAdmin makes an admin token for someone who can reach the database itself.
func (s Tokens) RecoverAdmin(ctx context.Context) (token fleet.Token, err error) {
	err = s.write(withPriority(ctx, forOperators), rollout.ByPolicy, func(c *change) (err error) {
		if !c.authority.Exists() {
			return store.ErrNoFleet
		}
		token, err = c.createAdmin()
		return err
	})
	return token, err
}

func (c *change) createAdmin() (fleet.Token, error) {
	for name, n := "admin", 2; ; name, n = fmt.Sprintf("admin-%d", n), n+1 {
		switch earlier, err := c.tx.TokenNamed(name); {
		case err != nil:
			return fleet.Token{}, err
		case earlier == nil:
			return c.createToken(fleet.TokenRequest{Name: name, Role: fleet.Admin})
		}
	}
}
