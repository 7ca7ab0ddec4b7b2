package service

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// A restored database has forgotten the revocations since its backup, so every token in it is
// suspended until an admin keeps it. Restores are counted and not timed: a clock can go back with a database.

// token is a stored token as it stands now.
func (v view) token(stored store.Token) fleet.Token {
	token := apiToken(stored)
	token.Suspended = token.Status(v.now) == fleet.TokenValid && max(stored.MadeAfter, stored.KeptAfter) < v.authority.Restores
	return token
}

// Keep ends a token's suspension. It leaves one that is valid as it is.
func (s Tokens) Keep(ctx context.Context, by fleet.Operator, name string) (fleet.Token, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Token, error) {
		stored, err := c.tokenNamed(name)
		if err != nil {
			return fleet.Token{}, err
		}
		if status := apiToken(*stored).Status(c.now); status != fleet.TokenValid {
			return fleet.Token{}, reason.WrongState.Because("token %s is %s, so it cannot be kept", name, status).Then("pawl-fleet token create")
		}
		if token := c.token(*stored); !token.Suspended {
			token.Unchanged = "token " + name + " works already"
			return token, nil
		}
		err = c.keep(stored)
		return c.token(*stored), err
	})
}

// keep takes nil for no token.
func (c *change) keep(token *store.Token) error {
	if token == nil || !c.token(*token).Suspended {
		return nil
	}
	token.KeptAfter, token.Claims = c.authority.Restores, 0
	c.noteToken(*token)
	c.audit("token.keep", token.Name, "role %s", token.Role)
	return c.tx.UpdateToken(*token)
}

func (v view) countSuspended() (suspended int, err error) {
	tokens, err := v.tx.Tokens()
	for _, token := range tokens {
		if v.token(token).Suspended {
			suspended++
		}
	}
	return suspended, err
}
