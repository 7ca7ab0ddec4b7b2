package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// Role is what a token may do. Each operator role includes those before it.
type Role = store.Role

// The roles.
const (
	Read    Role = "read"
	Operate Role = "operate"
	Admin   Role = "admin"
	// Enrol is for devices, and is no operator's role.
	Enrol Role = "enrol"
)

const sessionLifetime = 12 * time.Hour

// Operator is who acts.
type Operator struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// May reports whether the operator has at least this role.
func (o Operator) May(role Role) bool {
	rank := map[Role]int{Read: 1, Operate: 2, Admin: 3}
	return rank[role] > 0 && rank[o.Role] >= rank[role]
}

func (o Operator) require(role Role) error {
	if !o.May(role) {
		return reason.Forbidden.Because("token %s has the role %s, and this takes %s", o.Name, o.Role, role)
	}
	return nil
}

// Session stands for a token in a browser. It ends when the token does.
type Session struct {
	Operator
	Secret    string
	ExpiresAt time.Time
}

// Authenticate returns the operator whose token this is.
func (s *Service) Authenticate(ctx context.Context, token string, from netip.Addr) (operator Operator, err error) {
	if token = strings.TrimSpace(token); token == "" {
		return operator, reason.Unauthenticated.Because("no token was given")
	}
	if err := s.signIns.admit(from); err != nil {
		return operator, err
	}
	err = s.read(ctx, func(v view) (err error) {
		found := v.tx.TokenWith(token)
		if found == nil && v.tx.Err() == nil {
			s.signIns.fail(from)
		}
		operator, err = v.operatorOf(found, "the fleet does not know this token")
		return err
	})
	return operator, err
}

func (v view) operatorOf(token *Token, unknown string) (Operator, error) {
	switch {
	case token == nil:
		return Operator{}, reason.Unauthenticated.Because("%s", unknown)
	case token.Role == Enrol:
		return Operator{}, reason.Unauthenticated.Because("token %s is for enrolling devices, not for operators", token.Name)
	case token.Status(v.now) != store.TokenValid:
		return Operator{}, reason.Unauthenticated.Because("token %s is %s", token.Name, token.Status(v.now))
	}
	return Operator{Name: token.Name, Role: token.Role}, nil
}

// SignIn starts a session that holds on every replica.
func (s *Service) SignIn(ctx context.Context, token string, from netip.Addr) (Session, error) {
	by, err := s.Authenticate(ctx, token, from)
	if err != nil {
		return Session{}, err
	}
	return act(ctx, s, by, Read, func(c *change) (Session, error) {
		session := Session{Operator: by, Secret: rand.Text(), ExpiresAt: c.now.Add(sessionLifetime)}
		c.tx.AddSession(session.Secret, by.Name, c.now, session.ExpiresAt)
		c.audit("session.start", by.Name, "from %s", from)
		return session, nil
	})
}

// Session returns the operator of a session.
func (s *Service) Session(ctx context.Context, secret string) (operator Operator, err error) {
	err = s.read(ctx, func(v view) (err error) {
		operator, err = v.operatorOf(v.tx.TokenBehind(secret, v.now), "the session has ended")
		return err
	})
	return operator, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		c.tx.EndSession(secret)
		return nil
	})
}

// Tokens lists all tokens, without their secrets.
func (s *Service) Tokens(ctx context.Context, by Operator) (Page[Token], error) {
	return look(ctx, s, by, Admin, func(v view) (Page[Token], error) { return Page[Token]{Items: v.tx.Tokens()}, nil })
}

// CreateToken returns the only copy of the new token's secret.
func (s *Service) CreateToken(ctx context.Context, by Operator, request TokenRequest) (Token, error) {
	return act(ctx, s, by, Admin, func(c *change) (Token, error) {
		if err := request.check(c.now); err != nil {
			return Token{}, err
		}
		// Nor is a revoked token's name used again: the audit log knows operators by it.
		if request.Name == rollout.ByPolicy || c.tx.TokenNamed(request.Name) != nil {
			return Token{}, reason.NameTaken.Because("the name %q is taken", request.Name)
		}
		return c.createToken(request), nil
	})
}

func (r TokenRequest) check(now time.Time) error {
	switch refuse := reason.BadRequest.Because; {
	case r.Role != Enrol && !(Operator{Role: r.Role}).May(Read):
		return refuse("the role is %q: it must be read, operate, admin or enrol", r.Role)
	case r.Role != Enrol && (len(r.Labels) > 0 || r.MaxUses != 0):
		return refuse("only an enrolment token takes labels and max_uses")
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

func (c *change) createToken(request TokenRequest) Token {
	token := Token{
		Name: request.Name, Role: request.Role, Secret: "pawl_" + rand.Text(), Labels: request.Labels,
		MaxUses: request.MaxUses, CreatedBy: c.by, CreatedAt: c.now, ExpiresAt: request.ExpiresAt.UTC(),
	}
	c.tx.SaveToken(token)
	c.audit("token.create", token.Name, "role %s", token.Role)
	return token
}

// RevokeToken also ends the token's sessions. Devices that enrolled with it keep their own credentials.
func (s *Service) RevokeToken(ctx context.Context, by Operator, name string) (Token, error) {
	return act(ctx, s, by, Admin, func(c *change) (Token, error) {
		token := c.tx.TokenNamed(name)
		if token == nil {
			return Token{}, reason.NotFound.Because("the fleet has no token %q", name)
		}
		if token.RevokedAt.IsZero() {
			token.RevokedAt = c.now
			c.tx.SaveToken(*token)
			c.audit("token.revoke", name, "role %s", token.Role)
		}
		return *token, nil
	})
}

// RecoverAdmin makes an admin token for someone who can reach the database itself.
func (s *Service) RecoverAdmin(ctx context.Context) (token Token, err error) {
	err = s.write(ctx, rollout.ByPolicy, func(c *change) error {
		if c.world.Trust.Epoch == "" {
			return errNoFleet
		}
		token = c.createAdmin()
		return nil
	})
	return token, err
}

func (c *change) createAdmin() Token {
	name := "admin"
	for n := 2; c.tx.TokenNamed(name) != nil; n++ {
		name = fmt.Sprintf("admin-%d", n)
	}
	return c.createToken(TokenRequest{Name: name, Role: Admin})
}
