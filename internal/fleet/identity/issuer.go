package identity

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

const (
	// Timeout bounds each request to a provider.
	Timeout = 10 * time.Second
	// maxAnswerBytes is far above any provider's keys or tokens.
	maxAnswerBytes = 1 << 20

	// keysLast is how long a key that the provider has withdrawn still counts. While the
	// provider is down, it is asked again after retryDiscovery, and its keys count for keysOutlast.
	keysLast       = 5 * time.Minute
	retryDiscovery = time.Minute
	keysOutlast    = time.Hour
)

// issuer is one provider.
type issuer struct {
	url string
	// client is for sign-ins. Any stranger's token can make keysClient fetch, so that one is slowed.
	client, keysClient *http.Client
	now                func() time.Time
	known              atomic.Pointer[discovery]
	discovering        singleflight.Group
}

// discovery is what a provider has said of itself. Its verifier fetches the keys, and again for one that is new.
type discovery struct {
	*oidc.Provider
	verifier     *oidc.IDTokenVerifier
	at, askAgain time.Time
}

func newIssuer(url string, transport http.RoundTripper, now func() time.Time) *issuer {
	client := func(limit rate.Limit) *http.Client {
		return &http.Client{Timeout: Timeout, Transport: guarded{transport, rate.NewLimiter(limit, 5)}}
	}
	return &issuer{url: url, client: client(rate.Inf), keysClient: client(1), now: now}
}

func (i *issuer) discover() (*discovery, error) {
	last, now := i.known.Load(), i.now()
	if last != nil && now.Before(last.askAgain) {
		return last, nil
	}
	// Callers share the request, so none of them may cancel it.
	_, err, _ := i.discovering.Do("", func() (any, error) {
		ctx := oidc.ClientContext(context.Background(), i.keysClient)
		provider, err := oidc.NewProvider(ctx, i.url)
		switch {
		case err == nil:
			verifier := provider.VerifierContext(ctx, &oidc.Config{SkipClientIDCheck: true, Now: i.now})
			i.known.Store(&discovery{provider, verifier, now, now.Add(keysLast)})
		case last != nil && now.Add(retryDiscovery).Before(last.at.Add(keysOutlast)):
			i.known.Store(&discovery{last.Provider, last.verifier, last.at, now.Add(retryDiscovery)})
		default:
			return nil, i.failed(err)
		}
		return nil, nil
	})
	return i.known.Load(), err
}

// verify checks a token's signature, issuer and time. Its audience is for the caller to check.
func (i *issuer) verify(ctx context.Context, raw string) (*oidc.IDToken, Claims, error) {
	provider, err := i.discover()
	if err != nil {
		return nil, nil, err
	}
	token, err := provider.verifier.Verify(ctx, raw)
	switch expired, isExpired := errors.AsType[*oidc.TokenExpiredError](err); {
	case isExpired:
		return nil, nil, reason.Unauthenticated.Because("the OIDC token expired at %s", expired.Expiry.UTC().Format(time.RFC3339)).
			Then("get a new one; with --token-command, pawl-fleet does so itself")
	case err != nil && strings.Contains(err.Error(), "fetching keys"): // go-oidc has no type for it.
		return nil, nil, i.failed(err)
	case err != nil:
		return nil, nil, reason.Unauthenticated.Because("the OIDC token is not a valid one of %s: %s", i.url, lineOf(err)).Then("get a new one")
	}
	claims, err := claimsOf(token.Claims)
	return token, claims, err
}

// claimsOf refuses a claim that comes twice, which readers might not agree on.
func claimsOf(read func(into any) error) (claims Claims, err error) {
	var raw jsontext.Value
	if err = read(&raw); err == nil {
		err = json.Unmarshal(raw, &claims)
	}
	if err != nil {
		return nil, reason.Unauthenticated.Because("the provider's claims cannot be read: %s", lineOf(err)).Then("check the provider")
	}
	return claims, nil
}

func (i *issuer) failed(err error) error {
	return reason.ProviderFailed.Because("the provider %s gives no usable answer: %s", i.url, lineOf(err)).Then("try again, or use a token")
}

// lineOf keeps a proxy's whole error page out of a message.
func lineOf(err error) string { return visible.Line(reason.Clip(err.Error(), 300)) }

// guarded holds every request to the rules of an issuer's URL, since a provider names its endpoints itself.
type guarded struct {
	next  http.RoundTripper
	limit *rate.Limiter
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isProtected(request.URL) {
		return nil, fmt.Errorf("%s is not served by HTTPS", request.URL.Host)
	}
	if err := g.limit.Wait(request.Context()); err != nil {
		return nil, err
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
