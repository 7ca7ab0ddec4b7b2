package service

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet/identity"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	// renewAfter leaves a request some time before the provider's last word runs out.
	renewAfter = identity.WordLasts - time.Minute
	// askFor bounds one renewal. A replica that dies in one keeps the others waiting twice as long.
	askFor = 2 * identity.Timeout
	// retryAfterFailure spares most requests the wait for a provider that is down.
	retryAfterFailure = 15 * time.Second
	lookAgainAfter    = 100 * time.Millisecond
)

type renewalStep int

const (
	goOn renewalStep = iota
	askProvider
	awaitAnswer
)

// nextRenewalStep lets one request ask at a time, of all replicas: a provider may take the second use of a refresh token for theft.
func nextRenewalStep(signIn *store.SignIn, now time.Time) renewalStep {
	if signIn == nil || signIn.RefreshToken == "" {
		return goOn
	}
	switch age := now.Sub(signIn.CheckedAt); {
	case age < renewAfter || now.Before(signIn.RetryAt):
		return goOn
	case !now.Before(signIn.AskingUntil):
		return askProvider
	case age < identity.WordLasts-askFor:
		return goOn
	}
	return awaitAnswer
}

// renewSession asks the provider about a person again, if that is due. What came of it is in the store.
func (s *core) renewSession(ctx context.Context, secret string) error {
	if secret == "" || !s.options.Identity.HasPeople() {
		return nil
	}
	for {
		var step renewalStep
		err := s.readNow(ctx, func(v view) error {
			signIn, err := v.signInOf(hashOf(secret))
			step = nextRenewalStep(signIn, v.now)
			return err
		})
		if err != nil || step == goOn {
			return err
		}
		if step == askProvider {
			if asked, err := s.askProvider(ctx, secret); asked || err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lookAgainAfter):
		}
	}
}

// askProvider does nothing if another request has come first.
func (s *core) askProvider(ctx context.Context, secret string) (asked bool, err error) {
	// A browser that leaves must not lose the next refresh token.
	ctx, hash := withPriority(context.WithoutCancel(ctx), forOperators), hashOf(secret)
	var signIn *store.SignIn
	err = s.write(ctx, rollout.ByPolicy, func(c *change) (err error) {
		signIn, err = c.signInOf(hash)
		if asked = nextRenewalStep(signIn, c.now) == askProvider; err != nil || !asked {
			return err
		}
		signIn.AskingUntil = c.now.Add(2 * askFor)
		return c.tx.PutSignIn(hash, *signIn)
	})
	if err != nil || !asked {
		return false, err
	}
	asking, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	askedAt := s.now()
	answer, refusal := s.options.Identity.Renew(asking, identity.Answer{Person: signedInPerson(*signIn), RefreshToken: unseal(secret, signIn.RefreshToken)})
	signIn.RefreshToken, signIn.AskingUntil = seal(secret, answer.RefreshToken), time.Time{}
	return true, s.write(ctx, rollout.ByPolicy, func(c *change) error { return c.takeAnswer(hash, *signIn, answer.Person, refusal, askedAt) })
}

func (c *change) takeAnswer(hash digest.SHA256, signIn store.SignIn, person identity.Person, refusal error, askedAt time.Time) error {
	if reason.Is(refusal, reason.ProviderFailed) {
		c.options.Logger.Warn("cannot ask the provider about a person", "person", signIn.Name, "error", refusal)
		signIn.RetryAt = c.now.Add(retryAfterFailure)
		return c.tx.PutSignIn(hash, signIn)
	}
	name := signedInPerson(signIn).OperatorName()
	by, err := c.identity.Operator(person)
	if err = cmp.Or(refusal, err); err != nil {
		c.audit("session.end", name, "%s", reason.Of(err).Text)
		return c.tx.EndSession(hash)
	}
	if !slices.Equal(person.Groups, signIn.Groups) {
		c.audit("session.change", name, "now with the role %s from the groups %s", by.Role, strings.Join(person.Groups, ", "))
	}
	signIn.Groups, signIn.CheckedAt = person.Groups, askedAt
	return c.tx.PutSignIn(hash, signIn)
}

func sealerOf(secret string) cipher.AEAD {
	key := sha256.Sum256([]byte("refresh token " + secret))
	block, _ := aes.NewCipher(key[:]) // Neither fails with a key of this size.
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func seal(secret, text string) string {
	if text == "" {
		return ""
	}
	return base64.StdEncoding.EncodeToString(sealerOf(secret).Seal(nil, nil, []byte(text), nil))
}

// unseal makes nothing of a damaged text, and the provider is not asked with that.
func unseal(secret, sealed string) string {
	raw, _ := base64.StdEncoding.DecodeString(sealed)
	text, _ := sealerOf(secret).Open(nil, nil, raw, nil)
	return string(text)
}
