package service

import (
	"net/netip"
	"regexp"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Guessing ends only if the right guess is refused too, and that refuses the guesser's neighbours as well.
// So it is done only where a guess could be right: for a secret that a person may have chosen.

const (
	// An address is told that a token is unknown so many times at once, and as many again each minute.
	wrongTokens = 10
	// maxGuesses is how many different chosen secrets it may try at once. It gets wrongTokens more each minute.
	maxGuesses = 60
	// maxRemembered bounds each of the limiter's tables.
	maxRemembered = 1 << 16
)

var errTooManyAttempts = reason.TooManyAttempts.Because("too many unknown tokens came from this address")

// attempt is a secret that was shown, and what the fleet made of it.
type attempt struct {
	from netip.Addr
	// secret is empty if no secret could have been right.
	secret  string
	isKnown bool
	use     secretUse
	// device is the id that it was shown for, if any.
	device statement.DeviceID
}

func (a attempt) isGuessable() bool { return a.secret != "" && !looksRandom(a.secret) }

// secretUse is what a secret was shown as.
type secretUse int

const (
	asOperatorToken secretUse = iota
	// asEnrolmentToken has a device only if that has a target token, which would serve too.
	asEnrolmentToken
	asGatewayToken
	asTargetToken
)

// guesser is whose guesses are counted together: an address, or one device at it. An IPv6 network counts as one address.
type guesser struct {
	network netip.Prefix
	device  statement.DeviceID
}

// guess has a device only if the answer depends on that.
type guess struct {
	guesser
	use    secretUse
	secret digest.SHA256
}

func (a attempt) guess() guess {
	if a.use == asGatewayToken {
		a.device = ""
	}
	return guess{guesser{network(a.from), a.device}, a.use, hashOf(a.secret)}
}

// authLimiter bounds guessing.
type authLimiter struct {
	mu sync.Mutex
	// failures decide only how a wrong secret is refused, and guesses whether a chosen one is looked at.
	failures, guesses map[guesser]*rate.Limiter
	// tried are counted already. A device that repeats its wrong token learns nothing, and so harms nobody.
	tried map[guess]bool
	// residents have got in with a gateway token, and no longer depend on their neighbours.
	residents map[guesser]bool
}

func newAuthLimiter() *authLimiter {
	return &authLimiter{failures: map[guesser]*rate.Limiter{}, guesses: map[guesser]*rate.Limiter{}, tried: map[guess]bool{}, residents: map[guesser]bool{}}
}

// judge returns an error that must take the place of the answer, or nil. It comes after the look-up
// and decides in one step, so that guesses which are sent all at once get no more answers.
func (l *authLimiter) judge(a attempt, now time.Time) error {
	isGuessable := a.isGuessable()
	if a.isKnown && !isGuessable {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	who := l.guesserOf(a)
	switch {
	case isGuessable && !l.hasGuess(who, now):
		return errTooManyAttempts
	case a.isKnown && a.use == asGatewayToken:
		remember(l.residents, guesser{who.network, a.device}, true)
		return nil
	case a.isKnown:
		return nil
	}
	isNew := !l.tried[a.guess()]
	if remember(l.tried, a.guess(), true); isNew && isGuessable {
		allowanceOf(l.guesses, who, maxGuesses).AllowN(now, 1)
	}
	// A hawkBit client goes on polling with its wrong token, and is answered as hawkBit would.
	if isPoll := a.use == asGatewayToken || a.use == asTargetToken; isPoll && !isNew {
		return nil
	}
	if !allowanceOf(l.failures, guesser{network: who.network}, wrongTokens).AllowN(now, 1) {
		return errTooManyAttempts
	}
	return nil
}

// isShut reports whether judge will refuse the attempt, right or wrong. It is for a caller whose speed would tell which.
func (l *authLimiter) isShut(a attempt, now time.Time) bool {
	if !a.isGuessable() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.hasGuess(l.guesserOf(a), now)
}

func (l *authLimiter) guesserOf(a attempt) guesser {
	device := guesser{network(a.from), a.device}
	if isResident := a.use == asGatewayToken && l.residents[device]; isResident || a.use == asTargetToken {
		return device
	}
	return guesser{network: device.network}
}

func (l *authLimiter) hasGuess(who guesser, now time.Time) bool {
	left := l.guesses[who]
	return left == nil || left.TokensAt(now) >= 1
}

func allowanceOf(allowances map[guesser]*rate.Limiter, who guesser, atOnce int) *rate.Limiter {
	if allowances[who] == nil {
		remember(allowances, who, rate.NewLimiter(rate.Every(time.Minute/wrongTokens), atOnce))
	}
	return allowances[who]
}

// remember makes room in a full table by chance, so that nobody can choose what is forgotten.
func remember[Key comparable, Value any](table map[Key]Value, key Key, value Value) {
	table[key] = value
	for other := range table {
		if len(table) <= maxRemembered {
			break
		}
		if other != key {
			delete(table, other)
		}
	}
}

func network(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64)) // The length is in range.
	return prefix
}

// madeByProgram has the forms of Pawl's tokens, of hawkBit's and other hex or base64, and of a UUID.
var madeByProgram = regexp.MustCompile(`^(pawl_[A-Z2-7]{26}|[0-9A-Za-z+/]{32,}=*|[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12})$`)

// looksRandom reports whether a secret has a form in which there are too many to try.
func looksRandom(secret string) bool {
	// Random hex has fewer different digits than this in one case of twenty million.
	const minDifferent = 8
	var seen [256]bool
	different := 0
	for _, b := range []byte(secret) {
		if !seen[b] {
			seen[b], different = true, different+1
		}
	}
	return different >= minDifferent && madeByProgram.MatchString(secret)
}
