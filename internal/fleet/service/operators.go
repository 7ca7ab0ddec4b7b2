package service

import (
	"cmp"
	"context"
	"io"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// An operator is checked in the transaction that acts for them. A request can take
// minutes to arrive, and its token may have been revoked since its headers came.

// readAs is read for an operator, who needs a role.
func readAs[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Access, use func(view) (Result, error)) (result Result, err error) {
	if err := needs.Check(by); err != nil {
		return result, err
	}
	err = s.readAmong(ctx, s.operatorReads, func(v view) (err error) {
		if err = v.actFor(by, needs); err == nil {
			result, err = use(v.narrowed())
		}
		return err
	})
	return result, err
}

// writeAs is write for an operator, who needs a role. It goes ahead of other writers, so it must be short.
func writeAs[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Access, use func(*change) (Result, error)) (Result, error) {
	return writeBatchAs(withPriority(ctx, forOperators), s, by, needs, use)
}

// writeBatchAs is writeAs for one batch of a long job, which lets others go first.
func writeBatchAs[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Access, use func(*change) (Result, error)) (Result, error) {
	return writeChecked(ctx, s, by, needs, func(c *change, current fleet.Operator) (none Result, err error) {
		if current.ReviewOnly {
			return none, onlyReviews(by)
		}
		return use(c)
	})
}

// writeInReviewAs is writeAs for the few acts that are open to a token from before a restore.
func writeInReviewAs[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Access, use func(*change) (Result, error)) (Result, error) {
	return writeChecked(withPriority(ctx, forOperators), s, by, needs, func(c *change, _ fleet.Operator) (Result, error) { return use(c) })
}

func writeChecked[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Access, use func(*change, fleet.Operator) (Result, error)) (result Result, err error) {
	if err := needs.Check(by); err != nil {
		return result, err
	}
	err = s.write(ctx, by.Name, func(c *change) error {
		if err := c.actFor(by, needs); err != nil {
			return err
		}
		return c.asScoped(func() (err error) {
			result, err = use(c, c.operator)
			return err
		})
	})
	return result, err
}

// requireToChange refuses a change early, before its file is read.
func requireToChange(by fleet.Operator, needs fleet.Access) error {
	if err := needs.Check(by); err != nil || !by.ReviewOnly {
		return err
	}
	return onlyReviews(by)
}

func requireOperate(by fleet.Operator) error { return requireToChange(by, fleet.Operate) }

func onlyReviews(by fleet.Operator) error {
	return reason.FleetFrozen.Because("the fleet is frozen, and token %s is from before the restore: it may only review and hand over", by.Name).
		Then("pawl-fleet review, then sign a handover; or make a new token on the server: pawl-fleet recover-admin")
}

// recheck returns the operator as their token or session stands now. One who showed neither is the program itself.
func (v view) recheck(by fleet.Operator) (fleet.Operator, error) {
	switch {
	case by.SessionHash != "":
		return v.operatorOfSession(by.SessionHash)
	case by.TokenHash != "":
		return v.operatorOfToken(by.TokenHash)
	}
	return v.stillVouched(by)
}

var errUnknownToken = reason.Unauthenticated.Because("the fleet does not know this token")

func (v view) operatorOfToken(hash digest.SHA256) (fleet.Operator, error) {
	token, err := v.tx.TokenWith(hash)
	if err != nil {
		return fleet.Operator{}, err
	}
	if token == nil {
		return fleet.Operator{}, errUnknownToken
	}
	return v.operatorOf(*token, fleet.Operator{TokenHash: hash})
}

func (v view) operatorOfSession(hash digest.SHA256) (fleet.Operator, error) {
	token, err := v.tx.TokenOfSession(hash, v.now)
	if err != nil {
		return fleet.Operator{}, err
	}
	if token == nil {
		return v.personOfSession(hash)
	}
	return v.operatorOf(*token, fleet.Operator{SessionHash: hash})
}

// operatorOf completes an operator of whom only the secret is known.
func (v view) operatorOf(stored store.Token, by fleet.Operator) (fleet.Operator, error) {
	token := v.token(stored)
	switch status := token.Status(v.now); {
	case token.Role.IsForDevices():
		return fleet.Operator{}, reason.Unauthenticated.Because("token %s is for enrolling devices, not for operators", token.Name)
	case status == fleet.TokenSuspended && v.state.Freeze != nil:
		by.ReviewOnly = true
	case status == fleet.TokenSuspended:
		return fleet.Operator{}, reason.Unauthenticated.Because("token %s is suspended: it is from before a restore, and may have been revoked since", token.Name).
			Then("ask an admin to run: pawl-fleet token keep %s", rollout.Operand(token.Name))
	case status != fleet.TokenValid:
		return fleet.Operator{}, reason.Unauthenticated.Because("token %s is %s", token.Name, status)
	}
	person, err := v.personOf(stored)
	by.Name, by.Role, by.Selector, by.Person = token.Name, token.Role, token.Selector, string(person)
	return by, err
}

// checkedAtEnd fails an upload at its end if its operator has lost their access meanwhile, so that no file is kept.
func (s *core) checkedAtEnd(ctx context.Context, by fleet.Operator, content io.Reader) io.Reader {
	return io.MultiReader(content, readerFunc(func([]byte) (int, error) {
		return 0, cmp.Or(s.renewSession(ctx, by.Vouched.Session), s.readNow(ctx, func(v view) error {
			current, err := v.recheck(by)
			return cmp.Or(err, requireToChange(current, uploadInScope))
		}), io.EOF)
	}))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }
